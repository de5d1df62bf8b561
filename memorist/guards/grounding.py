"""Checking that a note is supported by the sources it cites, and finding the passages.

Words decide where they can. Vectors only vouch for a paraphrase, and never for a detail.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from memorist.domain.arrays import Vectors
from memorist.domain.notes import Quote
from memorist.domain.sources import PARTICIPANT, Source
from memorist.guards.claims import inventions
from memorist.guards.claims.claim import Claim, may_speak_for, read_claim, weight, without_speakers
from memorist.guards.claims.evidence import Sentence, evidence, prompt_of
from memorist.guards.claims.words import Word, missing, of_kind, read

Embed = Callable[[Sequence[str]], Vectors]

_ENOUGH_WORDS = 0.55
"""The share of a note's words that settles it with no vectors."""
_ENOUGH_IN_ALL = 0.48
"""Otherwise, the least sum of that share and the best cosine."""
_BREVITY = 0.55
"""Added to that sum, divided by the note's words: in a short note each one matters."""
_LEAST_FOREIGN = 0.3
_SYNONYMOUS = 0.72
_MOST_EMBEDDED = 12
_PROMPT_TAIL = 600
_MISATTRIBUTED = "the messages it cites say this of, or come from, someone else"


@dataclass(frozen=True)
class Grounded:
    """The verbatim sentences that support a note."""

    quotes: list[Quote]


@dataclass(frozen=True)
class Ungrounded:
    """Why no cited source supports a note."""

    reason: str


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
    said = [s for source in cited for s in evidence(source, window, languages)]
    if not said:
        return Ungrounded("it cites no message")
    claim = read_claim(text, subject, cited[0], window, languages)
    if not claim.gist or len(read(text, languages)) < 2 or not any(map(str.isalpha, text)):
        return Ungrounded("it states nothing")
    scripts = {inventions.script_of(sentence.words) for sentence in said} - {None}
    foreign = scripts and inventions.script_of(claim.words) not in {*scripts, None}
    if foreign and claim.share_in(_words(said)) < 1:
        return Ungrounded("it is not in the language of the messages it cites")
    allowed = [sentence for sentence in said if topic or may_speak_for(sentence, claim)]
    prompts = filter(None, (prompt_of(source, window) for source in cited))
    asked = [word for prompt in prompts for word in read(prompt.content[-_PROMPT_TAIL:], languages)]
    support = _support(text, claim, allowed, asked, embed)
    if not support:
        if len(allowed) < len(said) and claim.share_in(_words(said)) >= _ENOUGH_WORDS:
            return Ungrounded(_MISATTRIBUTED)
        return Ungrounded("the messages it cites do not say it")
    if fault := _invention(claim, support, said, window, languages, topic):
        return Ungrounded(fault)
    if topic and not any(
        may_speak_for(s, claim) or s.source.role not in ("assistant", PARTICIPANT) for s in support
    ):
        return Ungrounded(_MISATTRIBUTED)
    if pair := inventions.stand_in(claim.words, _words(support)):
        ours, theirs = embed([word.folded for word in pair])
        if ours @ theirs < _SYNONYMOUS and missing(pair[:1], [*_words(said), *asked]):
            return Ungrounded(f"the messages it cites do not say {pair[0].text!r}")
    passages = dict.fromkeys((sentence.source.id, sentence.text) for sentence in support)
    return Grounded([Quote(source_id=source_id, text=passage) for source_id, passage in passages])


def _support(
    text: str, claim: Claim, said: Sequence[Sentence], asked: Sequence[Word], embed: Embed
) -> list[Sentence]:
    """The sentences that say it, in their order; none if they do not suffice."""
    if not said:
        return []
    shares = [claim.share_in(sentence.words) for sentence in said]
    chosen = _covering(claim, said, shares)
    share = claim.share_in(_words([said[index] for index in chosen]), asked)
    # To an English embedder, all sentences of another script look alike.
    if share < _LEAST_FOREIGN and inventions.script_of(claim.words) != "LATIN":
        return []
    if share < _ENOUGH_WORDS:
        likeliest = sorted(range(len(said)), key=lambda index: -shares[index])[:_MOST_EMBEDDED]
        spoken = [f"{said[index].answers} {said[index].text}".strip() for index in likeliest]
        together = " ".join(text for _, text in sorted(zip(likeliest, spoken, strict=True)))
        vectors = embed([without_speakers(text, claim), together, *spoken])
        cosines = vectors[1:] @ vectors[0]
        if share + cosines.max() < _ENOUGH_IN_ALL + _BREVITY / len(claim.gist):
            return []
        chosen.add(likeliest[int(cosines[1:].argmax())])
    return [said[index] for index in sorted(chosen)]


def _covering(claim: Claim, said: Sequence[Sentence], shares: Sequence[float]) -> set[int]:
    """For each source, its best sentence, any as good, and those that add a weighty word."""
    chosen: set[int] = set()
    open_words: dict[str, list[Word]] = {}
    for index in sorted(range(len(said)), key=lambda index: -shares[index]):
        sentence = said[index]
        before = open_words.get(sentence.source.id, claim.gist)
        after = missing(before, sentence.words)
        gain = weight(before) - weight(after)
        if shares[index] >= _ENOUGH_WORDS or gain > 0.99 or (gain > 0 and not chosen):
            chosen.add(index)
            open_words[sentence.source.id] = after
    return chosen


def _invention(
    claim: Claim,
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
