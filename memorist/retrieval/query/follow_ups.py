"""Searching for a question that leans on the conversation, such as "and where is that?"."""

import re
from collections.abc import Sequence
from itertools import zip_longest

from memorist.domain.results import Hit
from memorist.text.split import sentences
from memorist.text.terms import terms

_REFERS_BACK = re.compile(
    r"^\W*(and|but|also|what about|how about)\b"
    r"|\b(it|its|that|this|those|these|there|then|he|him|his|she|her|they|them|their|one|else)\b"
    r"|[那这他她它]|それ|そこ|その|彼",
    re.IGNORECASE,
)
_TURNS, _TURN_CHARS = 2, 300
_PASTE_CHARS = 600


def searches(question: str, history: Sequence[str], languages: Sequence[str]) -> list[str]:
    """The question alone and with the last turns; the likelier reading comes first."""
    recent = [text[:_TURN_CHARS] for text in history if text.strip() != question.strip()]
    if not recent:
        return [question]
    in_context = " ".join([*recent[-_TURNS:], question])
    size = len(terms(question, languages))
    if not size:
        return [in_context]
    if _REFERS_BACK.search(question) and size <= 4:
        return [in_context, question]
    return [question, in_context]


def question_in_paste(text: str, languages: Sequence[str]) -> list[str]:
    """The question, if any, at either end of a long turn. The rest would drown it."""
    if len(text) <= _PASTE_CHARS:
        return []
    said = [sentence.strip() for sentence in sentences(text.strip())]
    ends = (end for end in said[-1:] + said[:1] if len(end) <= _TURN_CHARS)
    return [end for end in ends if end.endswith(("?", "？")) and terms(end, languages)][:1]


def interleaved(rankings: Sequence[Sequence[Hit]], count: int) -> list[Hit]:
    hits: dict[str, Hit] = {}
    for row in zip_longest(*rankings):
        for hit in filter(None, row):
            hits.setdefault(hit.id, hit)
    return list(hits.values())[:count]
