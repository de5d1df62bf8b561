"""What a reader sees of an HTML page, as plain text."""

import re

from selectolax.lexbor import LexborHTMLParser, LexborNode

_UNSEEN = {"script", "style", "head", "title", "template", "svg", "-comment"}
_PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "table", "ul", "ol", "dl", "hr", "pre"}
_LINES = {"div", "li", "dt", "dd", "caption", "section", "article", "header", "footer", "center"}
_HIDING_STYLE = re.compile(
    r"(?:^|;)(?:display:none|visibility:hidden|opacity:0(?:\.0+)?|max-height:0(?:px)?)(?:[;!]|$)"
)
_PREVIEW_CLASS = re.compile(r"\b(?:pre-?header|preview-?text)\b", re.IGNORECASE)
_PADDING = re.compile("[\u00ad\u034f\u200b\u2060\ufeff]|(?<!\\w)[\u200c\u200d]")
# Stands for a break between blocks until it is known how many meet there.
_BREAK = "\0"
_BREAKS = re.compile("\n? *\0[\0 ]*")
_DEEPEST = 200
_LONGEST_CELL = 200


def html_to_text(html: str) -> str:
    """A table's row is one line, and a quotation's lines start with ">"."""
    body = LexborHTMLParser(html).body
    return _tidy(_PADDING.sub("", _text(body, 0))) if body else ""


def _text(node: LexborNode, depth: int) -> str:
    tag = node.tag
    if tag == "-text":
        return re.sub(r"\s+", " ", node.text_content or "")
    if tag in _UNSEEN or _is_hidden(node):
        return ""
    if tag == "br":
        return "\n"
    if tag == "pre" or depth > _DEEPEST:
        node.strip_tags(["script", "style"])
        for line_end in node.css("br"):
            line_end.replace_with("\n")
        return f"{_BREAK}{node.text(separator='' if tag == 'pre' else ' ')}{_BREAK}"
    parts = [_text(child, depth + 1) for child in node.iter(include_text=True)]
    if tag == "tr":
        return f"{_BREAK}{_row(parts)}{_BREAK}"
    inner = "".join(parts)
    if tag == "blockquote":
        quoted = "\n".join(f"> {line}" for line in _tidy(inner).split("\n"))
        return f"{_BREAK}{quoted}{_BREAK}"
    if tag in _PARAGRAPHS:
        return f"{_BREAK}{inner}{_BREAK}\n"
    return f"{_BREAK}{inner}{_BREAK}" if tag in _LINES else inner


def _is_hidden(node: LexborNode) -> bool:
    attributes = node.attributes
    style = "".join((attributes.get("style") or "").lower().split())
    is_preview = _PREVIEW_CLASS.search(attributes.get("class") or "")
    return bool("hidden" in attributes or is_preview or _HIDING_STYLE.search(style))


def _row(parts: list[str]) -> str:
    """Long cells are a page's layout, and not data."""
    cells = list(filter(None, map(_tidy, parts)))
    if len(cells) > 1 and all(len(cell) <= _LONGEST_CELL for cell in cells):
        return " | ".join(" ".join(cell.split()) for cell in cells)
    return "\n".join(cells)


def _tidy(text: str) -> str:
    lines = _BREAKS.sub("\n", re.sub(" +", " ", text)).split("\n")
    return re.sub(r"\n{3,}", "\n\n", "\n".join(line.strip() for line in lines)).strip()
