"""Remembering each history as one user of a scratch store, and reading back what was made."""

from collections.abc import Sequence

from memorist.domain.errors import InvalidInputError, LimitError, ModelError
from memorist.domain.notes import NOTE_PREFIX, Note
from memorist.domain.results import Receipt
from memorist.domain.settings import Settings
from memorist.evaluation.histories.files import DatedNote, History, HistoryRun, Replacement
from memorist.evaluation.histories.filler import (
    FILLER_NOTE,
    FILLER_SOURCE,
    filler_facts,
    store_filler,
)
from memorist.evaluation.judging import side_by_side
from memorist.evaluation.runs.scratch import model_names, scratch_memory
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory
from memorist.prompt_tests.progress import Advance, Progress, counting

# An agent is given up on after this many bad replies.
_TRIES = 2
# A receipt lists these beside the notes that were refused.
_NO_REFUSAL = ("distilled before", "nothing to remember")


def run_histories(
    histories: Sequence[History],
    settings: Settings,
    *,
    workers: int,
    filler: int = 0,
    progress: Progress | None = None,
) -> list[HistoryRun]:
    """Make each history's notes. Bad replies are counted; any other fault raises `ModelError`."""
    models, facts = model_names(settings), filler_facts()
    if "extractor" not in models:
        raise InvalidInputError("Notes need a model. Name one with --model or MEMORIST_MODEL.")
    if filler > len(facts):
        raise LimitError(f"There are only {len(facts):,} filler notes. Give a smaller --filler.")
    advance = counting(progress, sum(len(history.sessions) for history in histories))
    # A background thread would retry failed work at a moment that differs from run to run.
    settings = settings.model_copy(update={"background": False})
    with scratch_memory(settings, SharedVectors(settings.embedder, settings)) as memory:
        for history in histories if filler else ():
            start = min(session.at for session in history.sessions)
            store_filler(memory, history.user, facts[:filler], start)

        def run(history: History) -> HistoryRun:
            return _read_back(memory, history, _remember(memory, history, advance), models, filler)

        return side_by_side(run, histories, workers)


def _remember(memory: Memory, history: History, advance: Advance) -> Receipt:
    total = Receipt()
    for number, session in enumerate(history.sessions, 1):
        messages = [
            {"id": f"s{number}-m{place}", "at": at, **message.model_dump()}
            for place, (at, message) in enumerate(session.timed_messages(), 1)
        ]
        receipt = memory.remember(messages, user_id=history.user, session_id=f"s{number}")
        if receipt.failed and not _failed_by_bad_replies(receipt):
            raise ModelError(
                f"Session {number} of {history.user!r} was not distilled, so nothing is scored. "
                f"{receipt.failed[-1].reason}"
            )
        total.extend(receipt)
        advance()
    return total


def _failed_by_bad_replies(receipt: Receipt) -> bool:
    """Whether the failures tell of the model's ability, as an outage does not."""
    agents = receipt.usage.by_agent.values()
    return bool(receipt.usage.failures) and all(
        used.bad_replies >= _TRIES * used.failures for used in agents
    )


def _read_back(
    memory: Memory, history: History, receipt: Receipt, models: dict[str, str], filler: int
) -> HistoryRun:
    user = history.user
    current = [note for note in memory.notes(user_id=user) if note.kind in ("fact", "topic")]
    notes = [n for n in current if not all(id.startswith(FILLER_SOURCE) for id in n.source_ids)]
    cited = {id for note in notes for id in note.source_ids if id.startswith(FILLER_SOURCE)}
    # Versions come oldest first, so the last of each note is kept.
    versions = {old.id: old for note in current for old in memory.history(note.id, user_id=user)}
    replaced = {
        id: Replacement(old=_dated(old), new=_dated(versions[old.superseded_by]))
        for id, old in versions.items()
        if old.superseded_by
    }
    stored = {entry.id for entry in receipt.stored}
    return HistoryRun(
        history=history,
        models={agent: models[agent] for agent in sorted(receipt.usage.by_agent)},
        filler=filler,
        notes=list(map(_dated, notes)),
        replacements=[one for id, one in replaced.items() if not id.startswith(FILLER_NOTE)],
        filler_replaced=[one for id, one in replaced.items() if id.startswith(FILLER_NOTE)],
        filler_merged=[memory.get(id, user_id=user).text for id in sorted(cited)],
        refused_notes=[
            entry.reason
            for entry in receipt.skipped
            if entry.id in stored and not entry.reason.startswith(_NO_REFUSAL)
        ],
        refused_changes=[e.reason for e in receipt.skipped if e.id.startswith(NOTE_PREFIX)],
        usage=receipt.usage,
    )


def _dated(note: Note) -> DatedNote:
    day = note.stated_at.date()
    return DatedNote(kind=note.kind, text=note.text, stated_on=day, period=note.period)
