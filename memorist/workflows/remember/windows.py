"""Cutting the queue of sources into what one model call is shown."""

from collections.abc import Mapping, Sequence
from typing import Annotated

from pydantic import Field
from typing_extensions import TypedDict

from memorist.agents.extractor import Shown, Window
from memorist.domain.sources import INTERACTION, MESSAGE, Source, app_metadata
from memorist.domain.times import CONVERSATION_GAP, micros
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.ledger.sources import turns_before
from memorist.text.dates.annotate import with_dates
from memorist.text.split import sentences

NOTES_FOR_A_CALL = 20
_CONTEXT_CHARS = 500
# Stated facts need no extraction, so many more of them share a call.
_FACTS_FOR_A_MESSAGE = 5
# Each brings an item's text with it.
_INTERACTIONS_FOR_A_CALL = 20


class SourceSpan(TypedDict):
    """Part of a source's content; usually all of it."""

    source_id: Annotated[str, Field(description="The source.")]
    start: Annotated[int, Field(description="The offset of its first character.")]
    end: Annotated[int, Field(description="The offset after its last character.")]


class WindowLimit(TypedDict):
    """The most that one model call is shown."""

    sources: Annotated[int, Field(description="How many messages.")]
    chars: Annotated[int, Field(description="How many characters.")]


def whole(source: Source) -> SourceSpan:
    return SourceSpan(source_id=source.id, start=0, end=len(source.content))


def size_of(spans: Sequence[SourceSpan]) -> WindowLimit:
    return WindowLimit(sources=len(spans), chars=sum(s["end"] - s["start"] for s in spans))


def halved(limit: WindowLimit, times: int = 1) -> WindowLimit:
    chars = max(min(200, limit["chars"]), limit["chars"] >> times)
    return WindowLimit(sources=max(1, limit["sources"] >> times), chars=chars)


def limit_for(kind: str, limit: WindowLimit) -> WindowLimit:
    """Adapt a limit on messages to sources of another kind."""
    if kind == INTERACTION:
        return {**limit, "sources": min(limit["sources"], _INTERACTIONS_FOR_A_CALL)}
    return (
        limit if kind == MESSAGE else {**limit, "sources": limit["sources"] * _FACTS_FOR_A_MESSAGE}
    )


def queue_of(sources: Sequence[Source]) -> list[SourceSpan]:
    """Interleaved sessions are pulled apart, so that each fills its own windows."""
    runs: dict[object, list[SourceSpan]] = {}
    for source in sources:
        run = runs.setdefault((source.kind, source.session_id), [])
        run.append(whole(source))
    return [span for run in runs.values() for span in run]


def cut_window(
    queue: Sequence[SourceSpan], sources: Mapping[str, Source], limit: WindowLimit
) -> tuple[list[SourceSpan], list[SourceSpan]]:
    """The next window and the rest. A message that fills a window alone goes on in the next."""
    first = queue[0]
    source, start = sources[first["source_id"]], first["start"]
    limit, chars = limit_for(source.kind, limit), first["end"] - start
    if source.kind in (MESSAGE, INTERACTION) and chars > limit["chars"]:
        cut = start + _boundary(source.content[start : start + limit["chars"]])
        return [{**first, "end": cut}], [{**first, "start": cut}, *queue[1:]]
    count = 1
    for span in queue[1 : limit["sources"]]:
        following = sources.get(span["source_id"])
        chars += span["end"] - span["start"]
        if following is None or chars > limit["chars"] or not _continues(source, following):
            break
        count, source = count + 1, following
    return list(queue[:count]), list(queue[count:])


def text_of(span: SourceSpan, sources: Mapping[str, Source]) -> str:
    return sources[span["source_id"]].content[span["start"] : span["end"]]


def earlier_turns(ledger: Ledger, first: Source, count: int) -> list[Source]:
    """The turns just before a window, which tell what its first words refer to."""
    if first.position is None or not count:
        return []
    turns = turns_before(ledger, first.session_id, first.position, count)
    return [turn for turn in turns if turn.time <= first.time and _continues(turn, first)]


def shown_window(
    spans: Sequence[SourceSpan],
    sources: Mapping[str, Source],
    earlier: Sequence[Source],
    languages: Sequence[str],
) -> Window:
    """The extractor's task: the earlier turns, then the window, with relative dates resolved."""

    def shown(source: Source, text: str) -> Shown:
        day = source.time.date()
        return Shown(
            source_id=source.id,
            day=f"{day.isoformat()} {day:%a}",
            author=" ".join(source.author.split()),
            text=with_dates(text, day, languages),
            metadata=app_metadata([source]),
        )

    context = [shown(source, _ending(source.content)) for source in earlier]
    fresh = [shown(sources[span["source_id"]], text_of(span, sources)) for span in spans]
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
