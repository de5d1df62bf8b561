"""Checking that a note is supported by the sources it cites, and finding the passages.

Words decide where they can. Vectors only vouch for a paraphrase, and never for a detail.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memorist.domain.notes import Quote
from memorist.domain.sources import Source
from memorist.retrieval.claims import grammar, inventions
from memorist.retrieval.claims.evidence import (
    Sentence,
    prompt_of,
    reply_of,
    sentences_of,
    third_party,
)
from memorist.retrieval.claims.subjects import LIGHT, RELATIONS, subject_of
from memorist.retrieval.claims.words import Word, keys_of, missing, of_kind, read
from memorist.retrieval.dates import Period, find_periods
from memorist.stores.passages import Vectors

Embed = Callable[[Sequence[str]], Vectors]

_LIGHT_WEIGHT = 0.3
_ENOUGH_WORDS = 0.55
"""The share of a note's words that settles it with no vectors."""
_ENOUGH_IN_ALL = 0.7
"""Otherwise, the least sum of that share and the best cosine."""
_MOST_EMBEDDED = 12
_PROMPT_TAIL = 600


@dataclass(frozen=True)
class Grounded:
    """The verbatim sentences that support a note."""

    quotes: list[Quote]


@dataclass(frozen=True)
class Ungrounded:
    """Why no cited source supports a note."""

    reason: str


@dataclass(frozen=True)
class _Claim:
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
        found = _weight(self.gist) - _weight(lacking)
        return found / (found + (_weight(lacking) + _weight(missing(lacking, asked))) / 2)


def ground(
    text: str,
    subject: str | None,
    cited: Sequence[Source],
    embed: Embed,
    languages: Sequence[str],
    *,
    topic: bool = False,
    around: Sequence[Source] = (),
) -> Grounded | Ungrounded:
    """The passages of `cited` that support a note, or why there are none.

    `around` holds the other messages that its author saw: they explain a pronoun or a "yes", and
    support nothing by themselves. A `topic` may sum up several voices.
    """
    window = list({source.id: source for source in (*cited, *around)}.values())
    said = [s for source in cited for s in _evidence(source, window, languages)]
    if not said:
        return Ungrounded("it cites no message")
    claim = _read_claim(text, subject, cited[0], window, languages)
    if not claim.gist or len(read(text, languages)) < 2 or not any(map(str.isalpha, text)):
        return Ungrounded("it states nothing")
    scripts = {inventions.script_of(sentence.words) for sentence in said} - {None}
    foreign = scripts and inventions.script_of(claim.words) not in {*scripts, None}
    if foreign and claim.share_in(_words(said)) < 1:
        return Ungrounded("it is not in the language of the messages it cites")
    allowed = [sentence for sentence in said if topic or _may_speak_for(sentence, claim)]
    prompts = filter(None, (prompt_of(source, window) for source in cited))
    asked = [word for prompt in prompts for word in read(prompt.content[-_PROMPT_TAIL:], languages)]
    support = _support(text, claim, allowed, asked, embed)
    if not support:
        if len(allowed) < len(said) and claim.share_in(_words(said)) >= _ENOUGH_WORDS:
            return Ungrounded("the messages it cites say this of, or come from, someone else")
        return Ungrounded("the messages it cites do not say it")
    if fault := _invention(claim, support, said, window, languages, topic):
        return Ungrounded(fault)
    passages = dict.fromkeys((sentence.source.id, sentence.text) for sentence in support)
    return Grounded([Quote(source_id=source_id, text=passage) for source_id, passage in passages])


def _read_claim(
    text: str,
    subject: str | None,
    first: Source,
    window: Sequence[Source],
    languages: Sequence[str],
) -> _Claim:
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
    return _Claim(words, periods, gist, about)


def _evidence(source: Source, window: Sequence[Source], languages: Sequence[str]) -> list[Sentence]:
    """Its sentences. An opening yes or no takes on the words of the question that it answers."""
    own = sentences_of(source, languages)
    reply = reply_of(source, languages)
    if own and reply is not None and (prompt := prompt_of(source, window)):
        asked = [s for s in sentences_of(prompt, languages) if s.is_question][-1:]
        if asked:
            clause = own[0].words[-1].clause + 1 if own[0].words else 0
            denial = [] if reply else [Word("not", "not", "negation")]
            answer = [replace(w, clause=clause) for w in (*denial, *asked[0].words)]
            own[0] = replace(own[0], words=(*own[0].words, *answer), answers=asked[0].text)
    return own


def _may_speak_for(sentence: Sentence, claim: _Claim) -> bool:
    """Whether a sentence can be evidence about the one whom the note is about."""
    source = sentence.source
    if claim.about is None:
        return True
    if source.role == "assistant":
        return claim.about in ("assistant", source.author.lower())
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


def _mentions_another(claim: _Claim) -> bool:
    return any(word.kind == "name" or word.key in RELATIONS for word in claim.gist)


def _support(
    text: str, claim: _Claim, said: Sequence[Sentence], asked: Sequence[Word], embed: Embed
) -> list[Sentence]:
    """The sentences that say it, in their order; none if they do not suffice."""
    if not said:
        return []
    shares = [claim.share_in(sentence.words) for sentence in said]
    chosen = _covering(claim, said, shares)
    share = claim.share_in(_words([said[index] for index in chosen]), asked)
    if share < _ENOUGH_WORDS:
        likeliest = sorted(range(len(said)), key=lambda index: -shares[index])[:_MOST_EMBEDDED]
        spoken = [f"{said[index].answers} {said[index].text}".strip() for index in likeliest]
        together = " ".join(text for _, text in sorted(zip(likeliest, spoken, strict=True)))
        vectors = embed([_without_speakers(text, claim), together, *spoken])
        cosines = vectors[1:] @ vectors[0]
        if share + cosines.max() < _ENOUGH_IN_ALL:
            return []
        chosen.add(likeliest[int(cosines[1:].argmax())])
    return [said[index] for index in sorted(chosen)]


def _covering(claim: _Claim, said: Sequence[Sentence], shares: Sequence[float]) -> set[int]:
    """For each source, its best sentence, any as good, and those that add a weighty word."""
    chosen: set[int] = set()
    open_words: dict[str, list[Word]] = {}
    for index in sorted(range(len(said)), key=lambda index: -shares[index]):
        sentence = said[index]
        before = open_words.get(sentence.source.id, claim.gist)
        after = missing(before, sentence.words)
        gain = _weight(before) - _weight(after)
        if shares[index] >= _ENOUGH_WORDS or gain > 0.99 or (gain > 0 and not chosen):
            chosen.add(index)
            open_words[sentence.source.id] = after
    return chosen


def _without_speakers(text: str, claim: _Claim) -> str:
    """A shared name would raise the cosine, and says nothing of the fact."""
    for word in claim.words:
        if word.kind == "user" or (word.is_lexical and word not in claim.gist):
            text = re.sub(rf"(?:\b[Tt]he )?\b{re.escape(word.text)}\b(?:['’]s)?", "", text)
    return text.strip()


def _invention(
    claim: _Claim,
    support: Sequence[Sentence],
    said: Sequence[Sentence],
    window: Sequence[Source],
    languages: Sequence[str],
    topic: bool,
) -> str | None:
    """The first detail that the messages do not give, in words for a receipt."""
    context = _words(said)
    if missing([w for w in claim.gist if w.is_capitalised or w.kind == "number"], context):
        context += [word for source in window for word in read(_all_text(source), languages)]
    names = of_kind(claim.gist, "name")
    if (
        claim.about is None
        and claim.gist[0].maybe_name
        and len(claim.gist) == len([w for w in claim.words if w.is_lexical])
        and not topic
    ):
        names.append(claim.gist[0])
    if unknown := inventions.unknown_names(names, context):
        return f"the name {unknown[0].text!r} is not in the messages"
    if unknown := inventions.unknown_amounts(claim.words, _words(said), context):
        return f"{unknown[0].text!r} is not in the messages it cites"
    for period in claim.periods:
        if inventions.unknown_date(period, said if topic else support, window, languages):
            return f"the date {period.label} does not follow from the messages"
    stated = [
        replace(word, clause=1000 * number + word.clause)
        for number, sentence in enumerate(support)
        for word in sentence.words
    ]
    if not topic and inventions.flipped(claim.words, stated):
        return "the messages it cites say the opposite"
    return None


def _all_text(source: Source) -> str:
    fields = (source.speaker, source.place, *source.people, *source.entities, *source.tags)
    return "\n".join(filter(None, (source.content, *fields)))


def _words(said: Sequence[Sentence]) -> list[Word]:
    return [word for sentence in said for word in sentence.words]


def _weight(words: Sequence[Word]) -> float:
    return sum(_LIGHT_WEIGHT if word.key in LIGHT else 1.0 for word in words)
