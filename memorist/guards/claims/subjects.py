"""Who a statement is about, and which of their attributes it speaks of."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from memorist.text.split import is_wide

from . import grammar, meanings
from .words import Word, alike, keys_of, missing, sense, senses

CHANGES = senses(meanings.CHANGES)
NOW = senses(["now", "jetzt", "ahora", "maintenant", "现在"])
LIGHT = senses(meanings.LIGHT_WORDS)
RELATIONS = senses(meanings.RELATIONS)
_ATTRIBUTES = {name: senses(words) for name, words in meanings.ATTRIBUTES.items()}
_OPPOSITES = [tuple(map(sense, pair.split("/"))) for pair in meanings.OPPOSITES]
_POSSESSIVES = grammar.listed("s my our mein meine mi mon ma meu minha мой моя 的 の")
_CHANGE_PHRASES = {"give up", "break up", "use to", "pass away"}
_NOT_SUBJECTS = NOW | senses(["last", "next", "recently", "week", "month", "year"])
_COPULAS = grammar.listed("is was are ist es est 是")
_PRESENT = grammar.listed("new current present")
_OF_THE = {"des", "der", "del", "de la", "de l", "do", "da", "of the"}
# After these, German puts the verb before the subject.
_INVERTING = grammar.listed("seit ab am im")
_DATING = _INVERTING | grammar.listed("desde en el depuis em")
_LONGEST_DATE = 7


@dataclass(frozen=True)
class Subject:
    """ "The user's sister Ana" has the head "user", the part "sister" and the label "Ana"."""

    head: Word
    is_person: bool
    part: Word | None
    labels: tuple[Word, ...]
    rest: tuple[Word, ...]
    """What is said of it."""

    @property
    def predicate(self) -> list[Word]:
        """The part and what is said of it, without grammar."""
        return [word for word in (self.part, *self.rest) if word and word.is_lexical]

    @property
    def relation(self) -> str | None:
        """The relative it is about. "My wife is Noor" is about me."""
        if self.part is None or self.part.key not in RELATIONS:
            return None
        said = self.rest
        naming = len(said) == 2 and said[0].folded in _COPULAS and said[1].kind == "name"
        return None if naming else self.part.key


def subject_of(words: Sequence[Word]) -> Subject | None:
    """The first thing named, which is the subject in most languages' plain statements."""
    if dated := _opening_date(words):
        verb = words[dated : dated + (words[0].folded in _INVERTING)]
        found = _subject_of(words[dated + len(verb) :])
        return found and replace(found, rest=(*verb, *found.rest))
    return _subject_of(words)


def _opening_date(words: Sequence[Word]) -> int:
    """How many words a date takes before the subject: "Seit März 2024", "El 9 de marzo de 2024"."""
    if len(words) < 2 or words[0].folded not in _DATING:
        return 0
    if words[0].folded == "el" and words[1].kind != "number":
        return 0
    for count, word in enumerate(words[:_LONGEST_DATE], 1):
        if word.kind == "user":
            break
        if re.fullmatch(r"(?:19|20)\d\d", word.text):
            return count
    return 0


def _subject_of(words: Sequence[Word]) -> Subject | None:
    openers = (
        index
        for index, word in enumerate(words)
        if word.kind in ("user", "name", "content") and word.key not in _NOT_SUBJECTS
    )
    if (start := next(openers, None)) is None:
        return None
    head, rest = words[start], list(words[start + 1 :])
    bare = start == 0 or words[start - 1].folded not in grammar.ARTICLES
    if not bare and (owned := _owned_by_user(head, rest)):
        return owned
    labels = _take_labels(rest) if head.kind != "user" else []
    is_person = head.kind == "user" or (bare and (head.kind == "name" or head.maybe_name))
    owns = head.folded in _POSSESSIVES
    if rest and rest[0].folded in _POSSESSIVES:
        owns = bool(rest.pop(0))
    part = None
    if rest and rest[0].is_lexical and (owns or (is_wide(head.text) and rest[0].key in RELATIONS)):
        if len(rest) > 1 and rest[0].folded in _PRESENT and rest[1].is_lexical:
            rest.pop(0)
        if len(rest) > 1 and rest[1].key in RELATIONS:
            rest.pop(0)
        part = rest.pop(0)
        labels += _take_labels(rest)
    return Subject(head, is_person, part, tuple(labels), tuple(rest))


def _owned_by_user(part: Word, rest: Sequence[Word]) -> Subject | None:
    """ "La hermana del usuario" and "die Schwester des Nutzers" are "the user's sister"."""
    for index, word in enumerate(rest[:3]):
        if word.folded in grammar.USER and " ".join(w.folded for w in rest[:index]) in _OF_THE:
            said = list(rest[index + 1 :])
            labels = _take_labels(said)
            return Subject(word, True, part, tuple(labels), tuple(said))
    return None


def _take_labels(rest: list[Word]) -> list[Word]:
    labels = []
    # Chinese gives an age with no verb before it.
    while rest and rest[0].kind in ("name", "number") and "岁" not in keys_of(rest[1:2]):
        labels.append(rest.pop(0))
    return labels


def same_subject(a: Sequence[Word], b: Sequence[Word]) -> bool:
    """False when two statements are plainly about different people or things."""
    first, second = subject_of(a), subject_of(b)
    if first is None or second is None:
        return False
    sides = ((first, b), (second, a))
    if not alike(first.head, second.head):
        # "Radiohead is the user's favourite band" names its subject last.
        if any(one.part and not missing([one.head, one.part], other) for one, other in sides):
            return True
        # "Mia" is "the user's daughter Mia".
        named = ((first, second), (second, first))
        if any(x.relation and not y.part and not missing([y.head], x.labels) for x, y in named):
            return True
        if first.is_person and second.is_person:
            return not missing([first.head], b) and not missing([second.head], a)
        return not missing([first.head], b) or not missing([second.head], a)
    if missing(first.labels, b) and missing(second.labels, a):
        return False
    parts = [part for part in (first.part, second.part) if part]
    if len(parts) == 2 and missing(parts[:1], b) and missing(parts[1:], a):
        return bool(attributes_of(parts[:1]) & attributes_of(parts[1:]))
    if first.relation == second.relation:
        return True
    return all(
        one.relation is None
        or one.relation in keys_of(other)
        or (bool(one.labels) and not missing(one.labels, other))
        for one, other in sides
    )


def changes_in(words: Sequence[Word]) -> set[str]:
    """The words that announce a new state of affairs."""
    phrases = {f"{a.key} {b.key}" for a, b in pairwise(words)} & _CHANGE_PHRASES
    return phrases | ({word.key for word in words if word.kind != "name"} & CHANGES)


def attributes_of(words: Sequence[Word]) -> set[str]:
    """The listed one-valued attributes that the words speak of."""
    keys = {word.key for word in words if word.kind == "content"}
    return {name for name, cues in _ATTRIBUTES.items() if keys & cues}


def opposed(a: Sequence[Word], b: Sequence[Word]) -> bool:
    """Whether one has a word, and the other its opposite in place of it."""
    only_a, only_b = keys_of(a) - keys_of(b), keys_of(b) - keys_of(a)
    if _undone(a) & only_b or _undone(b) & only_a:
        return True
    return any(
        (x in only_a and y in only_b) or (y in only_a and x in only_b) for x, y in _OPPOSITES
    )


def _undone(words: Sequence[Word]) -> set[str]:
    """ "unemployed" undoes "employed"."""
    found = (re.fullmatch(r"(?:un|dis|non|in|im)(\w{4,})", word.folded) for word in words)
    return {sense(match[1]) for match in found if match}
