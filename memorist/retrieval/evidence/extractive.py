"""With no model: which hits match a list question, and which one answers any other."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from memorist.domain.results import Hit
from memorist.retrieval.evidence.anchors import Anchors, Name, Witness, in_period, lacking
from memorist.retrieval.evidence.lines import (
    FieldsById,
    day_of,
    everything,
    is_record,
    piece_scores,
    place_of,
)
from memorist.retrieval.evidence.outdated import Mark, Marks, words_beyond
from memorist.retrieval.evidence.references import Referent
from memorist.retrieval.evidence.relevance import ANSWERS, RELEVANT, only_asks
from memorist.text.answer_type import Wants, amount_weight, read_wants
from memorist.text.split import estimate_tokens, passages, sentences
from memorist.text.terms import terms

_OPENING_CHARS = 1_000
_WITHOUT_NAMES = 0.15
_SETTLES = re.compile(
    r"\b(?:final|invoice|receipt|charged|paid|came to|updated?|revised|amended|changed|moved"
    r"|rescheduled|postponed|corrected|correction|cancell?ed)\b|发票|最终|实付|改为|改到|取消",
    re.IGNORECASE,
)

# How far a text bears on a question.
WeighPairs = Callable[[str, str], float]
_QUOTE_TOKENS, _SENTENCE_TOKENS = 100, 60


@dataclass
class Choice:
    """A question, and its hits in order of rank."""

    question: str
    wants: Wants
    anchors: Anchors
    # The question's terms, less its dates and framing words.
    subject: set[str]
    referents: Sequence[Referent]
    hits: Sequence[Hit]
    fields: FieldsById
    languages: Sequence[str]

    @cached_property
    def witnesses(self) -> dict[str, Witness]:
        return {
            hit.id: Witness(
                everything(hit, self.fields, hit.text), day_of(hit), hit.session_id, bool(hit.place)
            )
            for hit in self.hits
        }

    @cached_property
    def terms(self) -> dict[str, set[str]]:
        return {id: set(terms(w.text, self.languages)) for id, w in self.witnesses.items()}

    def matches(self) -> list[Hit]:
        """Those of the kind and period that have every word asked for, or the name meant."""
        if not (self.subject or self.anchors.periods or self.wants.ids or self.wants.kinds):
            return []
        return [
            hit
            for hit in self.hits
            if self.is_listable(hit)
            and self._covered(hit) == self.subject
            and not hit.superseded
            and (is_record(hit) or not only_asks(hit))
            and in_period(self.anchors, self.witnesses[hit.id], self.languages)
        ]

    def is_listable(self, hit: Hit) -> bool:
        kinds = self.wants.kinds
        return hit.kind in kinds if kinds else hit.layer == "source" or not self.wants.ids

    def candidates(self, supports: Sequence[float], weigh: WeighPairs) -> list[Hit]:
        """The hits that could be quoted, best first; none if none seems to answer."""
        weighed = [
            (hit, weight)
            for hit, weight in zip(self.hits, supports, strict=True)
            if not (hit.text and only_asks(hit)) and self._is_anchored(hit)
        ]
        placed = [hit for hit, _ in weighed if place_of(hit, self.fields)]
        if placed and self.wants.place and self.anchors.periods and not self.subject:
            # "Where was I that day?" shares no words with the photo that shows it.
            return placed
        weighed = [pair for pair in weighed if self._beyond_names(pair[0], weigh)]
        if all(weight < ANSWERS for _, weight in weighed):
            return []
        hits = [hit for hit, weight in weighed if weight >= RELEVANT]
        if self.referents:
            hits = self._about_referents(hits)
        if self.wants.amount:
            hits = [hit for hit in hits if amount_weight(hit.text)] or hits
        if self.wants.place and hits and is_record(hits[0]):
            most = self._covered(hits[0])
            placed = [h for h in hits if place_of(h, self.fields) and self._covered(h) >= most]
            hits = placed or hits
        return [self._in_force(hits), *hits] if hits else []

    def _is_anchored(self, hit: Hit) -> bool:
        witness = self.witnesses[hit.id]
        absent = lacking(self.anchors, witness, list(self.witnesses.values()))
        # The vet's bill need not name Biscuit, once "Biscuit's vet" is known.
        meant = Witness(self._stands_for(hit))
        return all(map(meant.has, absent)) and in_period(self.anchors, witness, self.languages)

    def _beyond_names(self, hit: Hit, weigh: WeighPairs) -> bool:
        """That Wen drives a Fiat resembles any question about Wen."""
        names = [name.text for name in self.anchors.names]
        rest = self.subject - set(terms(" ".join(names), self.languages))
        if not names or not rest or rest & self._covered(hit):
            return True
        named = re.compile("|".join(map(re.escape, names)))
        text = self.witnesses[hit.id].text[:_OPENING_CHARS]
        return weigh(named.sub("", text), named.sub("", self.question)) >= _WITHOUT_NAMES

    def meant_in(self, hit: Hit) -> list[Referent]:
        return [r for r in self.referents if self.witnesses[hit.id].has(Name(text=r.name))]

    def _stands_for(self, hit: Hit) -> str:
        """The references whose names it has. "That trip" brings what was said of the trip."""
        return " ".join(
            f"{r.phrase} {self.witnesses[r.hit_id].text}"
            if r.is_event and r.hit_id in self.witnesses
            else r.phrase
            for r in self.meant_in(hit)
        )

    def _covered(self, hit: Hit) -> set[str]:
        return self.subject & {*self.terms[hit.id], *terms(self._stands_for(hit), self.languages)}

    def _about_referents(self, hits: list[Hit]) -> list[Hit]:
        """The memory that only says who is meant comes last, unless that is the question."""
        defining = {referent.hit_id for referent in self.referents}
        meant = {term for r in self.referents for term in terms(r.phrase, self.languages)}
        asks_who = self.subject <= meant and not self.wants.place
        about = [hit for hit in hits if self._covered(hit) & meant]
        return sorted(
            about, key=lambda hit: (-len(self._covered(hit)), (hit.id in defining) != asks_who)
        )

    def _in_force(self, hits: list[Hit]) -> Hit:
        """Of the records on the best hit's matter, the last that settles or changes it."""
        best = hits[0]
        if not (is_record(best) or self.wants.latest or self.wants.first):
            return best
        same = [hit for hit in hits if hit.time_known and self._same_matter(best, hit)]
        if self.wants.first:
            return min(same, key=lambda hit: hit.at, default=best)
        settling = [hit for hit in same if self._settles(hit)]
        if self.wants.latest and not (self.wants.amount and settling):
            settling = same
        last = max(settling, key=lambda hit: hit.at, default=best)
        if not best.time_known:
            return last if self._settles(last) or not self._settles(best) else best
        return last if last.at > best.at or self.wants.amount else best

    def _same_matter(self, best: Hit, hit: Hit) -> bool:
        ours, theirs = self.witnesses[best.id].marks, self.witnesses[hit.id].marks
        covered = self._covered(best) - set(terms("finally cost total price", self.languages))
        if ours and theirs:
            return bool(ours & theirs) or hit is best
        return hit is best or (bool(covered) and self._covered(hit) >= covered)

    def _settles(self, hit: Hit) -> bool:
        return bool(_SETTLES.search(f"{hit.title or ''} {hit.text[:_OPENING_CHARS]}"))


class Quoted(NamedTuple):
    text: str
    hit: Hit


Weigh = Callable[[Sequence[str]], list[float]]


def best_quote(
    relevant: Sequence[Hit], marks: Marks, weigh: Weigh, languages: Sequence[str]
) -> Quoted:
    """The best hit, or its successor. `weigh` says how far texts bear on the question."""
    for hit in relevant:
        if not (hit.superseded or hit.id in marks) or _is_of_the_time_asked(hit, relevant):
            return Quoted(hit.text, hit)
        if hit.id in marks and (quoted := _current(hit, marks[hit.id], weigh, languages)):
            return quoted
    return Quoted(relevant[0].text, relevant[0])


def short_quote(text: str, question: str, languages: Sequence[str]) -> str:
    """One unbroken stretch of a long text: its best sentence, and those next to it that fit."""
    if estimate_tokens(text) <= _QUOTE_TOKENS:
        return text
    pieces = [piece for whole in sentences(text) for piece in passages(whole, _SENTENCE_TOKENS)]
    # A receipt may have "Total" on one line and the sum on the next.
    pairs = [before + piece for before, piece in zip(["", *pieces], pieces, strict=False)]
    own, joint = (piece_scores(texts, question, languages) for texts in (pieces, pairs))
    priced = read_wants(question).amount
    best = max(
        range(len(pieces)),
        key=lambda n: (priced and amount_weight(pieces[n]) > 0, own[n] + joint[n], priced * n),
    )
    start, end = best, best + 1
    for wider in ((max(0, best - 1), end), (start, best + 2)):
        span = min(start, wider[0]), max(end, wider[1])
        if estimate_tokens("".join(pieces[slice(*span)])) <= _QUOTE_TOKENS:
            start, end = span
    return "".join(pieces[start:end]).strip()


def _is_of_the_time_asked(hit: Hit, others: Sequence[Hit]) -> bool:
    """ "Where did I work in January?" asks for the old value."""
    current = [other.why.get("period", 0) for other in others if not other.superseded]
    return hit.why.get("period", 0) > max(current, default=0)


def _current(hit: Hit, mark: Mark, weigh: Weigh, languages: Sequence[str]) -> Quoted | None:
    """The question may be about what changed, or about something else that the hit says."""
    options = [
        (change.old, Quoted(change.current.text, change.current) if change.current else None)
        for change in mark.changes
    ]
    if not mark.whole:
        options += [(note.text, Quoted(note.text, note)) for note in mark.standing]
        rest, entangled = hit.text, []
        for change in mark.changes:
            if change.old in rest:
                rest = rest.replace(change.old, "…")
            else:
                entangled.append(change.old)
        # What could not be cut out of the text must not count for it.
        noted = " ".join([*entangled, *(note.text for note in mark.standing)])
        gist = " ".join(words_beyond(rest, noted, languages)) if entangled else rest
        if gist.strip("… "):
            options.append((gist, Quoted(rest.strip("… "), hit)))
    weights = weigh([text for text, _ in options])
    return options[weights.index(max(weights))][1]
