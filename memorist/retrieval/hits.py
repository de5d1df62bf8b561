"""Sources and notes in the form that searches return."""

from collections.abc import Mapping, Sequence
from typing import Any

from memorist.domain.arrays import Ints
from memorist.domain.cells import other_cells
from memorist.domain.checks import Owner
from memorist.domain.notes import Note
from memorist.domain.results import Hit
from memorist.domain.sources import Source, joint_metadata
from memorist.stores.view import View


def source_hit(
    source: Source,
    *,
    score: float = 0.0,
    why: Mapping[str, float] | None = None,
    superseded: bool = False,
) -> Hit:
    text = "\n".join(filter(None, (source.text, source.ocr))) or source.title
    return Hit(
        id=source.id,
        layer="source",
        kind=source.kind,
        text="\n".join(filter(None, (text, other_cells(source)))),
        at=source.time,
        time_known=source.at is not None,
        speaker=source.speaker or source.role,
        session_id=source.session_id,
        title=source.title,
        place=source.place,
        metadata=source.metadata,
        score=score,
        source_ids=[source.id],
        superseded=superseded,
        why=dict(why or {}),
    )


def note_hit(
    note: Note,
    *,
    score: float = 0.0,
    why: Mapping[str, float] | None = None,
    superseded: bool = False,
) -> Hit:
    return Hit(
        id=note.id,
        layer="note",
        kind=note.kind,
        text=note.text,
        at=note.stated_at,
        score=score,
        source_ids=note.source_ids,
        superseded=superseded or note.superseded,
        why=dict(why or {}),
    )


def completed(view: View, owner: Owner, hits: Sequence[Hit]) -> list[Hit]:
    """Mark the hits with their memory, and give each note the metadata of its sources."""
    ids = {id for hit in hits if hit.layer == "note" for id in hit.source_ids}
    sources = view.ledger.sources(ids) if ids else {}

    def fields(hit: Hit) -> dict[str, Any]:
        cited = (sources[id] for id in hit.source_ids if id in sources)
        return owner._asdict() | (
            {"metadata": joint_metadata(cited)} if hit.layer == "note" else {}
        )

    return [hit.model_copy(update=fields(hit)) for hit in hits]


def texts_of(view: View, units: Ints) -> list[str]:
    """Read the text that a hit on each of those units would have."""
    ids, is_note = view.cache.ids, view.cache.units["is_note"][units]
    sources = view.ledger.sources(ids[unit] for unit in units[~is_note].tolist())
    notes = iter(view.records(units[is_note].tolist()))
    return [
        source_hit(sources[ids[unit]]).text if ids[unit] in sources else next(notes).note.text
        for unit in units.tolist()
    ]
