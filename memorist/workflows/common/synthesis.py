"""Handing linked hits to the synthesizer, and reading its pieces back as evidence."""

from collections.abc import Sequence

from pydantic import BaseModel, Field

from memorist.agents.synthesizer import ShownLink, ShownNote, Subgraph, Synthesis
from memorist.domain.results import Hit
from memorist.retrieval.evidence.lines import excerpt, joint_line
from memorist.retrieval.evidence.outdated import Marks
from memorist.retrieval.filters import SearchScope
from memorist.retrieval.hits import note_hit
from memorist.retrieval.links import links_among
from memorist.retrieval.superseded import Succession
from memorist.stores.view import View

_NOTE_TOKENS, _REASON_CHARS = 200, 80
_MOST_BRIDGES, _LINKS_FOR_A_NOTE = 10, 2


class Line(BaseModel):
    """A line of evidence, and the hits that a citation of it stands for."""

    text: str = Field(description="What the model reads.")
    hits: list[Hit] = Field(description="The memories that it was written from.")


def linked_notes(
    view: View, reach: SearchScope, hits: Sequence[Hit], least: int
) -> tuple[list[Hit], list[ShownLink]]:
    """The linked notes among the hits, if there are `least`, and the links between them.

    A source is never condensed, but a current note behind it is shown if it joins the others.
    """
    cache, succession = view.cache, Succession.of(reach)
    units = ((cache.unit_at(hit.id, reach.filters.as_of), hit) for hit in hits)
    found = {unit: hit for unit, hit in units if unit is not None}
    notes = {unit: hit for unit, hit in found.items() if hit.layer == "note"}
    behind = [
        note
        for unit in found
        for note in succession.notes_citing(unit)
        if reach.eligible[note] and note not in notes and note not in succession.successors
    ]
    links = links_among(reach, [*notes, *behind])
    links = [link for link in links if link[0] in notes or link[1] in notes]
    ends = {end for link in links for end in link[:2]}
    members = {unit: hit for unit, hit in notes.items() if unit in ends}
    if len(members) < least:
        return [], []
    bridges = [note for note in dict.fromkeys(behind) if note in ends][:_MOST_BRIDGES]
    members |= {u: note_hit(r.note) for u, r in zip(bridges, view.records(bridges), strict=True)}
    numbers = {unit: number for number, unit in enumerate(members, 1)}
    links = [link for link in links if link[0] in numbers and link[1] in numbers]
    links = links[: _LINKS_FOR_A_NOTE * len(members)]
    records = view.ledger.links([edge.key for _, _, edge in links])
    return list(members.values()), [
        ShownLink(
            start=numbers[start],
            end=numbers[end],
            relation=edge.relation,
            reason=records[edge.key].link.reason[:_REASON_CHARS],
        )
        for start, end, edge in links
    ]


def synthesis_task(
    question: str, notes: Sequence[Hit], links: list[ShownLink], languages: Sequence[str]
) -> Subgraph:
    """Return the synthesizer's task: the question, the notes and their links."""
    shown = [
        ShownNote(
            text=excerpt(note.text, question, _NOTE_TOKENS, languages),
            said_on=note.at.date(),
            superseded=note.superseded,
        )
        for note in notes
    ]
    return Subgraph(question=question, notes=shown, links=links)


def condensed(
    reply: Synthesis, notes: Sequence[Hit], marks: Marks, languages: Sequence[str]
) -> list[Line]:
    """Make a line of each summary. Code, not the model, dates it and marks what is superseded."""
    lines = []
    for piece in reply.evidence:
        cited = [notes[number - 1] for number in dict.fromkeys(piece.notes)]
        lines.append(Line(text=joint_line(piece.text, cited, marks, languages), hits=cited))
    return lines
