"""Making a case for the extractor from the window behind a stored note."""

from collections.abc import Sequence
from typing import Any

from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Note
from memorist.domain.sources import MESSAGE
from memorist.operations import read
from memorist.retrieval.filters import LATEST
from memorist.services import Services
from memorist.stores.ledger.notes import note_versions
from memorist.text.english import STOP_WORDS
from memorist.text.terms import tokens
from memorist.writes.notes.redistil import REDISTILLED


def case_from_note(
    services: Services,
    owner: Owner,
    note_id: str,
    has: Sequence[str] = (),
    lacks: Sequence[str] = (),
) -> dict[str, Any]:
    """Write the case that the note's extraction fails, in the form of a line of a case file.

    `has` and `lacks` say what is expected. Without them it follows from the note's correction, or
    else the note is taken to be one that should not have been made.
    """
    with services.store.read(owner) as view:
        id = view.cache.ids[read.resolve(view, note_id, LATEST)]
        versions = note_versions(view.ledger, [id])[id]
        made = [r for r in versions if r.note.version == 1 or r.note.change == REDISTILLED][-1]
        found = view.ledger.sources(made.trail.sources).values()
        window = sorted(found, key=lambda source: view.cache.source_unit[source.id])
        seen = note_versions(view.ledger, {id for id, _ in made.trail.notes})
    if not made.note.model or not window or any(source.kind != MESSAGE for source in window):
        raise InvalidInputError(
            f"The extractor did not make {id} from a chat, so there is no window behind it. Name "
            "a note that came from messages."
        )
    shown = (seen[id][number - 1].note for id, number in made.trail.notes if id in seen)
    # The labeller's trail adds the notes of the same window, which the extractor never saw.
    known = [note.text for note in shown if note.effective_at < made.note.effective_at]
    task = {
        "day": made.note.stated_at.date().isoformat(),
        "messages": [f"{source.author.replace(':', ' ')}: {source.content}" for source in window],
        "known": known,
        "languages": list(services.languages),
    }
    at = "topics.text" if made.note.kind == "topic" else "facts.text"
    expect = {"has": list(has), "lacks": list(lacks)}
    if not (has or lacks):
        expect = _expected(made.note, versions[-1].note, " ".join(s.content for s in window))
    return {
        "name": id,
        "comment": f"It wrote: {made.note.text}",
        "task": task,
        "expect": [{"at": at, name: words} for name, words in expect.items() if words],
    }


def _expected(wrong: Note, latest: Note, said: str) -> dict[str, list[str]]:
    """No fact may have the wrong text, and one must have the correction's words that were said."""
    # "|" would part choices.
    expect = {"lacks": [max(wrong.text.rstrip(".。").split("|"), key=len).strip()]}
    if latest.corrected:
        new = set(tokens(said)) - set(tokens(wrong.text)) - STOP_WORDS
        expect["has"] = [word for word in dict.fromkeys(tokens(latest.text)) if word in new]
    return expect
