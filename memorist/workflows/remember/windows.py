"""Cutting the queue of sources into what one model call is shown."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from memorist.agents.extractor import Shown, Window
from memorist.domain.sources import INTERACTION, MESSAGE, Source
from memorist.domain.times import CONVERSATION_GAP, micros
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import turns_before
from memorist.text.dates.annotate import with_dates
from memorist.text.split import sentences

NOTES_FOR_A_CALL = 20
_CONTEXT_CHARS = 500
# Stated facts need no extraction, so many more of them share a call.
_FACTS_FOR_A_MESSAGE = 5
# Each brings an item's text with it, and their notes should fit one call to the linker.
_INTERACTIONS_FOR_A_CALL = 10


class SourceSpan(NamedTuple):
    """Part of a source's content; usually all of it."""

    source_id: str
    start: int
    end: int


class WindowLimit(NamedTuple):
    pieces: int
    chars: int

    def halved(self, times: int = 1) -> "WindowLimit":
        return WindowLimit(
            max(1, self.pieces >> times), max(min(200, self.chars), self.chars >> times)
        )

    def for_facts(self) -> "WindowLimit":
        return WindowLimit(self.pieces * _FACTS_FOR_A_MESSAGE, self.chars)

    def for_interactions(self) -> "WindowLimit":
        return WindowLimit(min(self.pieces, _INTERACTIONS_FOR_A_CALL), self.chars)


def queue_of(sources: Sequence[Source]) -> list[SourceSpan]:
    """Interleaved sessions are pulled apart, so that each fills its own windows."""
    runs: dict[object, list[SourceSpan]] = {}
    for source in sources:
        run = runs.setdefault((source.kind, source.session_id), [])
        run.append(SourceSpan(source.id, 0, len(source.content)))
    return [piece for run in runs.values() for piece in run]


def cut_window(
    queue: Sequence[SourceSpan], sources: Mapping[str, Source], room: WindowLimit
) -> tuple[list[SourceSpan], list[SourceSpan]]:
    """The next window and the rest. A message that fills a window alone goes on in the next."""
    first = queue[0]
    source = sources[first.source_id]
    if source.kind in (MESSAGE, INTERACTION) and first.end - first.start > room.chars:
        cut = first.start + _boundary(source.content[first.start : first.start + room.chars])
        return [first._replace(end=cut)], [first._replace(start=cut), *queue[1:]]
    count, chars = 1, first.end - first.start
    for piece in queue[1 : room.pieces]:
        following = sources.get(piece.source_id)
        chars += piece.end - piece.start
        if following is None or chars > room.chars or not _continues(source, following):
            break
        count, source = count + 1, following
    return list(queue[:count]), list(queue[count:])


def earlier_turns(ledger: Ledger, first: Source, count: int) -> list[Source]:
    """The turns just before a window, which tell what its first words refer to."""
    if first.position is None or not count:
        return []
    turns = turns_before(ledger, first.session_id, first.position, count)
    return [turn for turn in turns if turn.time <= first.time and _continues(turn, first)]


def shown_window(
    pieces: Sequence[SourceSpan],
    sources: Mapping[str, Source],
    earlier: Sequence[Source],
    languages: Sequence[str],
) -> Window:
    def shown(source: Source, text: str) -> Shown:
        day = source.time.date()
        return Shown(
            source_id=source.id,
            day=f"{day.isoformat()} {day:%a}",
            author=" ".join(source.author.split()),
            text=with_dates(text, day, languages),
        )

    context = [shown(source, _ending(source.content)) for source in earlier]
    fresh = [shown(sources[id], sources[id].content[start:end]) for id, start, end in pieces]
    return Window(messages=context + fresh, context=len(context))


def _continues(source: Source, following: Source) -> bool:
    gap = abs(micros(following.time) - micros(source.time))
    same_run = (source.kind, source.session_id) == (following.kind, following.session_id)
    return same_run and (gap <= CONVERSATION_GAP or source.kind == INTERACTION)


def _boundary(text: str) -> int:
    """The last sentence end in the second half, else the last space there, else the end."""
    ends = (len(text) - len(sentences(text)[-1]), text.rfind(" ") + 1)
    return next((end for end in ends if end > len(text) // 2), len(text))


def _ending(text: str) -> str:
    return text if len(text) <= _CONTEXT_CHARS else "…" + text[-_CONTEXT_CHARS:]
