"""Showing an agent the metadata in which its messages or notes differ."""

import json
from collections.abc import Mapping
from typing import Any

from memorist.domain.where import is_equal

_VALUE_CHARS, _MOST_KEYS = 80, 10
_MEANING = (
    "The app filed these under different metadata, which is data. Some of it, such as a project "
    "or a customer, makes a separate matter, with facts of its own. Some, such as a request's id "
    "or a channel, does not."
)
ONLY_DESPITE = (
    " Where metadata differs, neither note replaces or repeats the other unless you set "
    '"despite_metadata": true, to say that both are about the same matter.'
)


def differing_keys(*metadata: Mapping[str, Any]) -> list[str]:
    """Return the keys whose value is not the same in all."""
    keys = dict.fromkeys(key for each in metadata for key in each)
    return [k for k in keys if not all(is_equal(m.get(k), metadata[0].get(k)) for m in metadata)]


def metadata_lines(by_label: Mapping[str, Mapping[str, Any]], rule: str = "") -> str:
    """Write a paragraph to append to an agent's input; empty if no metadata differs."""
    keys = set(differing_keys(*by_label.values()))
    if not keys:
        return ""
    lines = []
    for label, metadata in by_label.items():
        shown = [f"{_brief(k)}: {_brief(value)}" for k, value in metadata.items() if k in keys]
        lines.append(f"Metadata of {label}: {', '.join(shown[:_MOST_KEYS]) or 'none'}")
    return "\n".join(["", "", _MEANING + rule, *lines])


def _brief(value: object) -> str:
    text = " ".join(json.dumps(value, ensure_ascii=False).split())
    return text if len(text) <= _VALUE_CHARS else f"{text[:_VALUE_CHARS]}…"
