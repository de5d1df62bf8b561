"""Writing hits out as dated lines, within a budget of tokens."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date

from pydantic import BaseModel

from memorist.domain.blocks import defused
from memorist.domain.results import Hit
from memorist.domain.sources import MESSAGE, STATED_FACT, Source
from memorist.guards.differences import wording
from memorist.retrieval.evidence.outdated import Change, Mark, Marks
from memorist.text.answer_type import amount_weight, read_wants
from memorist.text.dates.annotate import with_dates
from memorist.text.split import estimate_tokens, passages
from memorist.text.terms import terms

_PIECE_TOKENS = 60
# One long hit may take this share of the budget, so that others fit beside it.
_LARGEST_SHARE = 0.25
_SMALLEST_EXCERPT = 25
_CHANGE_TOKENS = 40
UNDATED = "date unknown"
_FIELD_CHARS, _LABEL_CHARS = 200, 80


class Fields(BaseModel):
    """What a source has beyond its hit."""

    people: list[str] = []
    tags: list[str] = []
    coordinates: str | None = None

    @classmethod
    def of(cls, source: Source) -> "Fields":
        return cls(
            people=source.people,
            tags=list(dict.fromkeys([*source.entities, *source.tags])),
            coordinates=None if source.lat is None else f"{source.lat:.4f}, {source.lon:.4f}",
        )


FieldsById = Mapping[str, Fields]


@dataclass(frozen=True)
class Writing:
    """What it takes to write a search's hits as lines."""

    query: str
    languages: Sequence[str]
    marks: Marks
    fields: FieldsById
    clocks: Mapping[str, str]
    whose: Mapping[str, str] = field(default_factory=dict)
    """Where several memories are read, what marks each hit's, by its id."""


class LineBudget:
    """Writes hits as lines while they fit in `room` tokens. `count` is how many are expected."""

    def __init__(self, room: int, count: int, writing: Writing) -> None:
        self._room, self._writing = room, writing
        self._largest = max(int(room * max(_LARGEST_SHARE, 1 / max(1, count))), 2 * _PIECE_TOKENS)
        self._seen: set[object] = set()

    def take(self, hit: Hit, most: int | None = None, *, may_repeat: bool = False) -> str | None:
        """Return the hit's line, or None if it does not fit or says nothing new."""
        largest, size = min(self._largest, most or self._largest), estimate_tokens(hit.text)
        before, after = _frame(hit, self._writing)
        allowed = min(largest, self._room - line_size(before + after))
        # A fragment is worth its tokens only in place of a long text, or of nothing at all.
        if allowed < min(largest if self._seen else _SMALLEST_EXCERPT, size):
            return None
        said = (wording(hit.text), day_of(hit), hit.speaker, hit.title, hit.place)
        shown = (said, before if is_record(hit) else "")
        if shown in self._seen and not may_repeat:
            return None
        line = write_line(hit, allowed, self._writing)
        if line_size(line) > self._room:
            return None
        self._seen.add(shown)
        self._room -= line_size(line)
        return line

    def give_back(self, line: str) -> None:
        """Free the room of a line that is not shown after all."""
        self._room += line_size(line)


def line_size(line: str) -> int:
    return estimate_tokens(f"- {line}\n\n")


def write_line(hit: Hit, text_tokens: int, writing: Writing) -> str:
    before, after = _frame(hit, writing)
    text = excerpt(hit.text, writing.query, text_tokens, writing.languages)
    if day := day_of(hit):
        text = with_dates(text, day, writing.languages)
    return defused(" ".join((before + text + after).split()))


def joint_line(text: str, notes: Sequence[Hit], marks: Marks, languages: Sequence[str]) -> str:
    """The line for a text that stands for several notes."""
    days = sorted({note.at.date() for note in notes})
    outdated = [note for note in notes if note.superseded]
    changes = [c for note in outdated if note.id in marks for c in marks[note.id].changes]
    mark = Mark(changes=changes, whole=len(outdated) == len(notes))
    span = " to ".join(dict.fromkeys(day.isoformat() for day in (days[0], days[-1])))
    dated = with_dates(text, days[-1], languages)
    line = f"[{span}{_state(mark) if outdated else ''}] {dated}{_remark(mark, text, languages)}"
    return defused(" ".join(line.split()))


def excerpt(text: str, query: str, max_tokens: int, languages: Sequence[str]) -> str:
    """The parts of a long text that share most with the query, with "…" for what is left out."""
    if estimate_tokens(text) <= max_tokens:
        return text
    pieces = passages(text, max(1, min(_PIECE_TOKENS, max_tokens // 2)))
    own = piece_scores(pieces, query, languages)
    # What follows a match often completes it.
    scores = [score + before / 3 for score, before in zip(own, [0.0, *own], strict=False)]
    chosen, room = [], max_tokens * 9 // 10
    for index in sorted(range(len(pieces)), key=lambda index: -scores[index]):
        room -= estimate_tokens(pieces[index]) + 2
        if room < 0:
            break
        chosen.append(index)
    parts, last = [], -1
    for index in sorted(chosen):
        parts += [pieces[index]] if index == last + 1 else ["… ", pieces[index]]
        last = index
    return "".join(parts) + ("" if last == len(pieces) - 1 else " …")


def piece_scores(pieces: Sequence[str], query: str, languages: Sequence[str]) -> list[float]:
    """By the query's rarer words. "Total: €412" has no word of "What did it cost?", and counts."""
    asked = set(terms(query, languages))
    shared = [asked.intersection(terms(piece, languages)) for piece in pieces]
    rarity = {term: 1 / max(1, sum(term in found for found in shared)) for term in asked}
    scores = [sum((rarity[term] for term in found), 0.0) for found in shared]
    if not read_wants(query).amount:
        return scores
    weights = [amount_weight(piece) for piece in pieces]
    counts = Counter(weights)
    bonus = {0: 0.0, 1: 0.5 + 1 / max(1, counts[1]), 2: 1.5 + 1 / max(1, counts[2])}
    return [score + bonus[weight] for score, weight in zip(scores, weights, strict=True)]


def _frame(hit: Hit, writing: Writing) -> tuple[str, str]:
    mark = writing.marks.get(hit.id)
    state = _state(mark) if hit.superseded or mark else ""
    before = label(hit, writing.fields, writing.clocks.get(hit.id, ""), state)
    if whose := writing.whose.get(hit.id):
        before = before.replace("] ", f"] ({whose}) ", 1)
    return before, _remark(mark, writing.query, writing.languages)


def _state(mark: Mark | None) -> str:
    return ", superseded" if mark is None or mark.whole else ", partly superseded"


def _remark(mark: Mark | None, query: str, languages: Sequence[str]) -> str:
    """What holds now and, where the rest of the line still does, what it replaces."""
    if mark is None:
        return ""

    def told(change: Change) -> str:
        old = excerpt(change.old, query, _CHANGE_TOKENS, languages)
        parts = [] if mark.whole else [f'superseded: "{old}"']
        if new := change.current:
            text = excerpt(new.text, query, _CHANGE_TOKENS, languages)
            parts.append(f'current ({day_of(new) or UNDATED}): "{text}"')
        return f" [{'; '.join(parts)}]" if parts else ""

    return "".join(dict.fromkeys(map(told, mark.changes)))


def is_record(hit: Hit) -> bool:
    """Whether it is an email, a photo or the like, and not something said."""
    return hit.layer == "source" and hit.kind not in (MESSAGE, STATED_FACT)


def day_of(hit: Hit) -> date | None:
    return hit.at.date() if hit.time_known else None


def place_of(hit: Hit, fields: FieldsById) -> str | None:
    return hit.place or fields.get(hit.id, Fields()).coordinates


def clocks(hits: Sequence[Hit]) -> dict[str, str]:
    """The time of day for hits that share a day, as finely as it takes to order them."""
    days: dict[date | None, list[Hit]] = defaultdict(list)
    for hit in hits:
        days[day_of(hit)].append(hit)
    shown: dict[str, str] = {}
    for day, group in days.items():
        moments = {hit.at.replace(microsecond=0) for hit in group}
        if day and len(moments) > 1:
            minutes = {moment.replace(second=0) for moment in moments}
            form = " %H:%M" + ":%S" * (len(minutes) < len(moments))
            form += " %z" * (len({hit.at.utcoffset() for hit in group}) > 1)
            shown |= {hit.id: hit.at.strftime(form) for hit in group}
    return shown


def label(hit: Hit, fields: FieldsById, clock: str, state: str) -> str:
    own = fields.get(hit.id, Fields())
    about = [hit.speaker] if hit.kind == MESSAGE else []
    if is_record(hit):
        about = [hit.kind, hit.speaker, hit.title if hit.title != hit.text else None]
    elif hit.kind == "taste":
        about = ["inferred from ratings and actions"]
    about.append(hit.place or (own.coordinates and f"at coordinates {own.coordinates}"))
    if is_record(hit):
        said = f"{hit.speaker} {hit.title} {hit.text[:1_000]}".casefold()
        for heading, values in (("with", own.people), ("tags", own.tags)):
            if new := [value for value in values if value.casefold() not in said]:
                about.append(f"{heading} {' / '.join(new)[:_LABEL_CHARS]}")
    who = ", ".join(part[:_FIELD_CHARS] for part in about if part)
    when = f"{hit.at.date().isoformat()} {hit.at:%a}{clock}" if hit.time_known else UNDATED
    return f"[{when}{state}] {who}{': ' if who and hit.text else ''}"


def everything(hit: Hit, fields: FieldsById, text: str) -> str:
    """`text` after all the hit's fields."""
    own = fields.get(hit.id, Fields())
    speaker = None if hit.speaker in ("user", "assistant") else hit.speaker
    title = None if hit.title == text else hit.title
    labels = ", ".join([*own.people, *own.tags])
    return ": ".join(filter(None, [title, hit.place, speaker, labels, text]))
