"""The pipeline: pick the rules worth trying, match, link neighbours and resolve."""

import re
from collections.abc import Iterator, Sequence
from datetime import date
from functools import lru_cache

from . import cjk, english_calendar, english_relative, numeric, other_languages
from .days import IMPOSSIBLE
from .english_modifiers import apply_modifier
from .linking import link
from .period import Period
from .resolving import resolve
from .rules import ALWAYS, CJK, DIGITS, FOUR_DIGITS, Mention, Rule

_BUILT_IN_RULES = (
    *numeric.RULES,
    *english_calendar.RULES,
    *english_relative.RULES,
    *cjk.RULES,
    *other_languages.RULES,
)
_WORD = re.compile(r"[a-zß-\u024f\u0370-\u052f]+")
_DIGIT = re.compile(r"\d")
_FOUR_DIGITS = re.compile(r"\d{4}")
_CJK_TIME_CHARACTER = re.compile(
    "[年月日天周週期拜晚晩夜朝早春夏秋冬季]|きのう|あした|おととい|あさって"
)


def find_periods(text: str, today: date, languages: Sequence[str] = ("en",)) -> list[Period]:
    """The periods that the text names, in text order and without overlaps.

    English, Chinese, Japanese and a few unambiguous day words of other languages are always
    read; ``languages`` adds to them, and unknown codes are ignored.
    """
    # The dotted capital I is the one letter that lower-cases to two, which would shift offsets.
    folded = text.replace("\u0130", "i").lower().replace("\u2019", "'")
    found = [
        apply_modifier(mention, folded)
        for rule in _triggered_rules(folded, tuple(languages))
        for mention in _mentions(rule, folded, today)
    ]
    if not found:
        return []
    periods = (resolve(mention, folded, today) for mention in link(_disjoint(found), folded))
    return [period for period in periods if period]


@lru_cache(maxsize=64)
def _rule_table(languages: tuple[str, ...]) -> list[tuple[frozenset[str], Rule]]:
    extra = [rule for code in languages for rule in other_languages.language_rules(code)]
    return [(frozenset(rule.triggers.split()), rule) for rule in (*_BUILT_IN_RULES, *extra)]


def _triggered_rules(text: str, languages: tuple[str, ...]) -> list[Rule]:
    present = {ALWAYS, *_WORD.findall(text)}
    if _DIGIT.search(text):
        present.add(DIGITS)
        if _FOUR_DIGITS.search(text):
            present.add(FOUR_DIGITS)
    if not text.isascii() and _CJK_TIME_CHARACTER.search(text):
        present.add(CJK)
    return [rule for triggers, rule in _rule_table(languages) if not triggers.isdisjoint(present)]


def _mentions(rule: Rule, text: str, today: date) -> Iterator[Mention]:
    for match in rule.pattern.finditer(text):
        try:
            reading = rule.read(match, today)
        except IMPOSSIBLE:
            continue
        if reading:
            yield Mention(match.start(), match.end(), reading)


def _disjoint(mentions: list[Mention]) -> list[Mention]:
    """Of overlapping mentions keep the longest.

    Impossible dates take part, so "30 February 2023" does not fall back to "February 2023".
    """
    kept: list[Mention] = []
    for mention in sorted(mentions, key=lambda found: (found.start, -found.end)):
        if not kept or mention.start >= kept[-1].end:
            kept.append(mention)
        elif mention.end - mention.start > kept[-1].end - kept[-1].start:
            kept[-1] = mention
    return kept
