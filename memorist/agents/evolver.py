"""The evolver: new keywords, tags, context and links for notes that new ones shed light on."""

import json
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from memorist.agents.agent import Agent, Dated, numbered
from memorist.agents.replies import OptionalText, Within

MOST_KEYWORDS, MOST_TAGS = 5, 3


class Described(Dated):
    context: str | None = None
    keywords: list[str] = Field([])
    tags: list[str] = Field([])


class Joined(BaseModel):
    """A link, by the numbers of its notes."""

    first: int
    second: int
    relation: str


class Cluster(BaseModel):
    notes: list[Described]
    links: list[Joined] = []


class NoteRevision(BaseModel):
    note: Annotated[int, Within("notes")]
    context: OptionalText = ""
    keywords: Annotated[list[str], Within("keywords")] = []
    tags: Annotated[list[str], Within("tags")] = []


class LinkRevision(BaseModel):
    link: Annotated[int, Within("links")]
    relation: Literal["shared_topic", "complementary", "intent_evolution", "cross_domain", "none"]
    reason: OptionalText = ""


class Revisions(BaseModel):
    notes: Annotated[list[NoteRevision], Within("notes")]
    links: Annotated[list[LinkRevision], Within("links")] = []


class Evolver(Agent[Cluster, Revisions]):
    name = "evolver"
    task_type = Cluster
    reply_type = Revisions

    def show(self, task: Cluster) -> dict[str, str]:
        links = [f"note {link.first} to note {link.second}: {link.relation}" for link in task.links]
        return {
            "notes": numbered(list(map(_line, task.notes))),
            "links": numbered(links) or "(none)",
        }

    def bounds(self, task: Cluster) -> dict[str, int]:
        sizes = {"notes": len(task.notes), "links": len(task.links)}
        return sizes | {"keywords": MOST_KEYWORDS, "tags": MOST_TAGS}


def _line(note: Described) -> str:
    labels = note.model_dump(exclude=set(Dated.model_fields), exclude_defaults=True)
    written = json.dumps(labels, ensure_ascii=False, separators=(",", ":"))
    return f"{note} {written}" if labels else str(note)
