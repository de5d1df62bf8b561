"""The synthesizer: linked notes as a few short pieces of evidence, each with its notes."""

from datetime import date
from typing import Annotated

from pydantic import BaseModel

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import BadReplyError, Within
from memorist.guards.differences import new_details
from memorist.text.split import estimate_tokens


class ShownNote(BaseModel):
    text: str
    said_on: date
    superseded: bool = False


class ShownLink(BaseModel):
    """Its ends are numbers of notes, from 1."""

    start: int
    end: int
    relation: str
    reason: str = ""


class Subgraph(BaseModel):
    question: str
    notes: list[ShownNote]
    links: list[ShownLink] = []


class Piece(BaseModel):
    text: str
    notes: Annotated[list[Annotated[int, Within("notes")]], Within("notes")]


class Synthesis(BaseModel):
    evidence: Annotated[list[Piece], Within("notes")]


class Synthesizer(Agent[Subgraph, Synthesis]):
    name = "synthesizer"
    task_type = Subgraph
    reply_type = Synthesis

    def show(self, task: Subgraph) -> dict[str, str]:
        notes = [
            f"[{note.said_on}{', superseded' * note.superseded}] {quoted(note.text)}"
            for note in task.notes
        ]
        links = [
            f"{link.start} -> {link.end} {link.relation} {quoted(link.reason)}"
            for link in task.links
        ]
        return {
            "notes": numbered(notes),
            "links": "\n".join(links) or "(none)",
            "question": quoted(task.question),
        }

    def bounds(self, task: Subgraph) -> dict[str, int]:
        return {"notes": len(task.notes)}

    def check(self, task: Subgraph, reply: Synthesis) -> None:
        for number, piece in enumerate(reply.evidence, 1):
            if not piece.notes:
                raise BadReplyError(f"piece {number} names no note. Give the notes that state it")
            notes = [task.notes[cited - 1] for cited in piece.notes]
            stated = [f"{note.said_on} {note.said_on:%B} {note.text}" for note in notes]
            if new_details(piece.text, stated):
                raise BadReplyError(
                    f"piece {number} has a name or number that is not in the notes that it names. "
                    "Use only theirs"
                )
        written = sum(estimate_tokens(piece.text) for piece in reply.evidence)
        if written > sum(estimate_tokens(note.text) for note in task.notes):
            raise BadReplyError("the evidence is longer than the notes. Say each thing once")
