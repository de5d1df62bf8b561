"""The tagged blocks in which memories enter a prompt."""

import re
import unicodedata
from collections.abc import Iterable

PROFILE_TAG, EVIDENCE_TAG = "memorist-profile", "memorist-context"

_OPENING = re.compile(f"<({PROFILE_TAG}|{EVIDENCE_TAG})>")
_TAG_START = re.compile(r"[<＜﹤](?=\s*+[/／\\|｜!?]|[^\W\d]|<|\s*+memorist)", re.IGNORECASE)
_ADDRESS = re.compile(r"[\w.+-]{1,64}+@[\w.-]{1,255}+>")
_BRACKETED_MARKER = re.compile(
    r"\[(/?(?:INST|SYS|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS|AVAILABLE_TOOLS|gMASK))\]",
    re.IGNORECASE,
)
_OUR_NAME = re.compile(r"memorist[\W_]{0,3}(?=context|profile)", re.IGNORECASE)
# Joiners are part of Persian and Indic spelling, and of emoji.
_JOINERS = "\u200c\u200d"


def block(tag: str, lines: Iterable[str]) -> str:
    return "\n".join([f"<{tag}>", *lines, f"</{tag}>"])


def without_blocks(text: str) -> str:
    """Remove every block that `block` wrote, in linear time."""
    kept, start, position = [], 0, 0
    unclosed: set[str] = set()
    while opening := _OPENING.search(text, position):
        closing, position = f"</{opening[1]}>", opening.end()
        end = -1 if closing in unclosed else text.find(closing, position)
        if end < 0:
            unclosed.add(closing)
        else:
            kept.append(text[start : opening.start()])
            start = position = end + len(closing)
    return "".join([*kept, text[start:]]).strip() if kept else text


def defused(text: str) -> str:
    """Make stored text unable to close its block or pose as a turn.

    No tag survives, since chat templates mark turns with all kinds: "<b>" becomes "&lt;b>".
    Comparisons and mail addresses stay as they are.
    """
    if not text.isascii():
        text = "".join(c for c in text if c in _JOINERS or unicodedata.category(c) != "Cf")
        text = re.sub(f"(?<=[ -~])[{_JOINERS}]+", "", text)
    text = _TAG_START.sub(lambda m: m[0] if _ADDRESS.match(m.string, m.end()) else "&lt;", text)
    return _OUR_NAME.sub("memorist ", _BRACKETED_MARKER.sub(r"(\1)", text))
