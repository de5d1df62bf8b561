"""The extractor: atomic facts and topic summaries from a window of messages."""

from typing import Annotated, get_args

from pydantic import BaseModel, Field, field_validator

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.replies import OptionalText, Within
from memorist.domain.notes import NoteType

MessageNumbers = Annotated[
    list[Annotated[int, Within("messages")]], Field(min_length=1), Within("messages")
]


class Shown(BaseModel):
    """A message, or one piece of a long one."""

    source_id: str
    day: str
    author: str
    text: str


class Window(BaseModel):
    """The first `context` messages were distilled before, and only help to read the rest."""

    messages: list[Shown]
    context: int = 0
    # On a second reading, the numbers of the messages that it is for.
    missed: list[int] = []

    def is_wanted(self, number: int) -> bool:
        return number in self.missed if self.missed else number > self.context


class Fact(BaseModel):
    messages: MessageNumbers
    text: str
    subject: OptionalText = ""
    attribute: OptionalText = ""
    type: NoteType = "semantic"
    importance: int = Field(3, ge=1, le=5)
    keywords: Annotated[list[str], Within("keywords")] = []

    @field_validator("type", mode="before")
    @classmethod
    def _known_type(cls, value: object) -> object:
        """A label is not worth a second call."""
        spelt = str(value).strip().lower().replace(" ", "_")
        return spelt if spelt in get_args(NoteType) else "semantic"

    @field_validator("importance", mode="before")
    @classmethod
    def _on_the_scale(cls, value: object) -> object:
        return round(min(5, max(1, value))) if isinstance(value, int | float) else 3


class Topic(BaseModel):
    messages: MessageNumbers
    text: str


class Extraction(BaseModel):
    facts: Annotated[list[Fact], Within("facts")]
    topics: Annotated[list[Topic], Within("topics")] = []


class Extractor(Agent[Window, Extraction]):
    name = "extractor"
    task_type = Window
    reply_type = Extraction

    def show(self, task: Window) -> dict[str, str]:
        lines = [f"[{shown.day}] {shown.author}: {quoted(shown.text)}" for shown in task.messages]
        focus = ""
        if task.missed:
            listed = ", ".join(map(str, task.missed))
            focus = (
                f"A first reading kept no names or numbers from: {listed}. Write only those facts."
            )
        elif task.context:
            focus = f"Write only what message {task.context + 1} and later ones add."
        return {"messages": numbered(lines), "focus": focus}

    def bounds(self, task: Window) -> dict[str, int]:
        fresh = task.messages[task.context :]
        # Far more than a text can hold, yet it ends a small model's loop.
        facts = sum(1 + len(shown.text.encode()) // 20 for shown in fresh)
        topics = 0 if task.missed else 1 + len(fresh) // 2
        return {"messages": len(task.messages), "facts": facts, "topics": topics, "keywords": 5}

    def trace(self, task: Window) -> dict[str, object]:
        return {"source_ids": [shown.source_id for shown in task.messages]}
