"""The linker: typed links from new notes to their neighbours, and the values they replace."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel

from memorist.agents.agent import Agent, Dated, numbered
from memorist.agents.metadata import ONLY_DESPITE, metadata_lines
from memorist.agents.replies import OptionalText, Within

Association = Literal["shared_topic", "complementary", "intent_evolution", "cross_domain"]
LINKS_FOR_A_NOTE = 3


class Neighbourhood(BaseModel):
    """Numbering runs on from `new` through `others`."""

    new: list[Dated]
    others: list[Dated]
    # How many of the new notes stem from interactions, which come in bulk and get one link each.
    observed: int = 0
    wants_links: bool = True
    metadata: list[dict[str, Any]] = []
    """That of each note, in the order of their numbers."""


class Replacement(BaseModel):
    new: Annotated[int, Within("new")]
    other: Annotated[int, Within("notes")]
    new_about: OptionalText = ""
    other_about: OptionalText = ""
    text: OptionalText = ""
    despite_metadata: bool = False
    """Whether the two are about one matter, though their metadata differs."""


class Connection(BaseModel):
    new: Annotated[int, Within("new")]
    other: Annotated[int, Within("notes")]
    relation: Association
    reason: OptionalText = ""


class Connections(BaseModel):
    replacements: Annotated[list[Replacement], Within("replacements")] = []
    links: Annotated[list[Connection], Within("links")]


class Linker(Agent[Neighbourhood, Connections]):
    name = "linker"
    task_type = Neighbourhood
    reply_type = Connections

    def show(self, task: Neighbourhood) -> dict[str, str]:
        others = numbered(list(map(str, task.others)), len(task.new) + 1) or "(none)"
        metadata = {f"note {number}": values for number, values in enumerate(task.metadata, 1)}
        return {
            "new": numbered(list(map(str, task.new))),
            "others": others + metadata_lines(metadata, ONLY_DESPITE),
        }

    def bounds(self, task: Neighbourhood) -> dict[str, int]:
        new, notes = len(task.new), len(task.new) + len(task.others)
        stated = new - task.observed
        links = stated * min(LINKS_FOR_A_NOTE, notes - 1) + task.observed * min(1, notes - 1)
        # Interactions that were read together replace only what was there before.
        replaced = min(task.observed, len(task.others))
        return {
            "new": new,
            "notes": notes,
            "replacements": stated * min(3, notes - 1) + replaced,
            "links": links if task.wants_links else 0,
        }
