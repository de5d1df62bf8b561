"""A line chart as SVG, small enough to need no plotting library."""

from collections.abc import Mapping, Sequence
from html import escape

Points = Sequence[tuple[float, float]]

_COLOURS = ("#0f766e", "#c2410c", "#4338ca", "#a21caf", "#4d7c0f", "#b91c1c", "#0369a1", "#57534e")
_LEFT, _RIGHT, _TOP, _BOTTOM = 70, 620, 45, 300
_TICKS = 4


def line_chart(series: Mapping[str, Points], *, title: str, x_label: str, y_label: str) -> str:
    points = [point for line in series.values() for point in line] or [(0.0, 0.0)]
    (x_low, x_high), (y_low, y_high) = (_span(values) for values in zip(*points, strict=True))

    def placed(x: float, y: float) -> tuple[float, float]:
        across, up = (x - x_low) / (x_high - x_low), (y - y_low) / (y_high - y_low)
        return round(_LEFT + across * (_RIGHT - _LEFT), 1), round(
            _BOTTOM - up * (_BOTTOM - _TOP), 1
        )

    middle = (_LEFT + _RIGHT) / 2
    parts = [
        '<rect width="100%" height="100%" fill="white"/>',
        _text(middle, 24, title, 'font-size="15" font-weight="bold"'),
        _text(middle, _BOTTOM + 38, x_label),
        _text(-(_TOP + _BOTTOM) / 2, 18, y_label, 'transform="rotate(-90)"'),
    ]
    for tick in range(_TICKS + 1):
        x, y = x_low + (x_high - x_low) * tick / _TICKS, y_low + (y_high - y_low) * tick / _TICKS
        left, top = placed(x, y)
        parts.append(f'<path d="M{_LEFT} {top}H{_RIGHT}" stroke="#e7e5e4"/>')
        parts += [_text(left, _BOTTOM + 18, f"{x:.3g}"), _text(_LEFT - 24, top + 4, f"{y:.3f}")]
    for index, (name, line) in enumerate(series.items()):
        colour, spots = _COLOURS[index % len(_COLOURS)], [placed(*point) for point in line]
        joined = " ".join(f"{x},{y}" for x, y in spots)
        parts.append(
            f'<polyline points="{joined}" fill="none" stroke="{colour}" stroke-width="2"/>'
        )
        parts += [f'<circle cx="{x}" cy="{y}" r="3" fill="{colour}"/>' for x, y in spots]
        parts.append(_text(middle, _BOTTOM + 62 + 17 * index, name, f'fill="{colour}"'))
    size = f'viewBox="0 0 650 {_BOTTOM + 60 + 17 * len(series)}"'
    style = 'font-family="sans-serif" font-size="12" text-anchor="middle"'
    return "\n".join(
        [f'<svg xmlns="http://www.w3.org/2000/svg" {size} {style}>', *parts, "</svg>\n"]
    )


def _span(values: Sequence[float]) -> tuple[float, float]:
    low, high = min(values), max(values)
    return (low, high) if high > low else (low - 0.01, high + 0.01)


def _text(x: float, y: float, text: str, attributes: str = "") -> str:
    return f'<text x="{x}" y="{y}" {attributes}>{escape(text)}</text>'
