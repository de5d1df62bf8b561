"""A note read as a claim: what needs support, and whose words can give it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from memorist.domain.sources import PARTICIPANT, Source
from memorist.text.dates import Period, find_periods

from . import grammar
from .evidence import Sentence, third_party
from .subjects import LIGHT, RELATIONS, subject_of
from .words import Word, keys_of, missing, read

_LIGHT_WEIGHT = 0.3


@dataclass(frozen=True)
class Claim:
    words: tuple[Word, ...]
    """All but its dates."""
    periods: list[Period]
    gist: list[Word]
    """The words that need support: neither grammar nor the speakers' names."""
    about: str | None
    """The author of messages whom it is about, in lower case."""

    def share_in(self, words: Sequence[Word], asked: Sequence[Word] = ()) -> float:
        """How much of it the words give. What a reply leaves to its question counts for less."""
        lacking = missing(self.gist, words)
        found = weight(self.gist) - weight(lacking)
        return found / (found + (weight(lacking) + weight(missing(lacking, asked))) / 2)


def read_claim(
    text: str,
    subject: str | None,
    first: Source,
    window: Sequence[Source],
    languages: Sequence[str],
) -> Claim:
    periods = find_periods(text, first.time.date(), languages)
    undated = text
    for period in reversed(periods):
        undated = f"{undated[: period.span[0]]} {undated[period.span[1] :]}"
    words = read(undated, languages)
    authors = {word.folded: s.author.lower() for s in window for word in read(s.author)}
    authors |= dict.fromkeys(grammar.ASSISTANT, "assistant")
    gist = [word for word in words if word.is_lexical and word.folded not in authors]
    # The text outranks `subject`, which a model may fill in wrongly.
    found = subject_of(words)
    if (found is None or not found.is_person) and "user" not in keys_of(words):
        found = subject_of(read(subject or "", languages)) or found
    about = None
    if found is not None:
        about = "user" if found.head.kind == "user" else authors.get(found.head.folded)
    if about is None and any(word.folded in grammar.USER for word in words):
        about = "user"
    return Claim(words, periods, gist, about)


def may_speak_for(sentence: Sentence, claim: Claim) -> bool:
    """Whether a sentence can be evidence about the one whom the note is about."""
    source = sentence.source
    if claim.about is None:
        return True
    if source.role == "assistant":
        credited = any(word.folded in grammar.ASSISTANT for word in claim.words)
        return credited or claim.about == source.author.lower()
    if source.role == PARTICIPANT and claim.about == "user":
        # Their "I" is not the user, and their "you" may be anyone in the chat.
        return False
    if claim.about not in ("user", source.author.lower()):
        # Of another speaker, one can say "you" or their name, but not "I".
        named = {word.folded for word in sentence.words} & grammar.SECOND_PERSON
        mentioned = not missing(read(source.author), claim.words)
        return bool(named) or mentioned or "user" not in keys_of(sentence.words)
    other = third_party(sentence)
    if other is None or not missing([other], claim.words):
        return True
    # "She is vegan" can support a note that says who she is.
    return other.kind == "function" and _mentions_another(claim)


def _mentions_another(claim: Claim) -> bool:
    return any(word.kind == "name" or word.key in RELATIONS for word in claim.gist)


def without_speakers(text: str, claim: Claim) -> str:
    """A shared name would raise the cosine, and says nothing of the fact."""
    for word in claim.words:
        if word.kind == "user" or (word.is_lexical and word not in claim.gist):
            text = re.sub(rf"(?:\b[Tt]he )?\b{re.escape(word.text)}\b(?:['’]s)?", "", text)
    return text.strip()


def weight(words: Sequence[Word]) -> float:
    return sum(_weight_of(word) for word in words)


def _weight_of(word: Word) -> float:
    # Hiragana mostly spells endings, several characters to each.
    if "\u3041" <= word.text <= "\u3096":
        return _LIGHT_WEIGHT / 3
    return _LIGHT_WEIGHT if word.key in LIGHT else 1.0
