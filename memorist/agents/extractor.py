"""The extractor: atomic facts and topic summaries from messages; item notes and tastes."""

from typing import Annotated, Any, Literal, get_args

from pydantic import BaseModel, Field, field_validator
from pydantic.json_schema import SkipJsonSchema

from memorist.agents.agent import Agent, numbered, quoted
from memorist.agents.metadata import metadata_lines
from memorist.agents.replies import Brief, OptionalText, Within
from memorist.domain.notes import NoteType, ProfileMark

MessageNumbers = Annotated[
    list[Annotated[int, Within("messages")]], Field(min_length=1), Within("messages")
]
Keywords = Annotated[list[Annotated[str, Brief(30)]], Within("keywords")]


class Shown(BaseModel):
    """A message, interaction or catalogue entry, or one piece of a long one."""

    source_id: str
    day: str = ""
    author: str = ""
    text: str
    # What the user wrote of an item.
    words: str = ""
    metadata: dict[str, Any] = {}


class Known(BaseModel):
    """A stored fact that was current when the window was said."""

    id: str = ""
    version: int = 1
    """The version that gave it this text."""
    day: str = ""
    text: str
    metadata: dict[str, Any] = {}


class Window(BaseModel):
    """The first `context` messages were distilled before, and only help to read the rest."""

    messages: list[Shown]
    context: int = 0
    known: list[Known] = []
    # On a second reading, the numbers of the messages that it is for.
    missed: list[int] = []
    about: Literal["items", "interactions"] | None = None

    def is_wanted(self, number: int) -> bool:
        return number in self.missed if self.missed else number > self.context


class Fact(BaseModel):
    messages: MessageNumbers
    # They come before the text, so that it follows from them.
    quotes: Annotated[list[str], Within("keywords")] = []
    uses: Annotated[list[int], Within("known")] = []
    text: str
    subject: OptionalText = ""
    attribute: OptionalText = ""
    type: NoteType = "semantic"
    importance: int = Field(3, ge=1, le=5)
    keywords: Annotated[list[str], Within("keywords")] = []
    profile: ProfileMark | None = None
    situations: Annotated[list[str], Within("keywords")] = []
    expires_at: OptionalText = ""
    likes: SkipJsonSchema[bool | None] = None
    """Whether a taste is a liking. Only the `Tastes` schema asks for it."""

    @field_validator("profile", mode="before")
    @classmethod
    def _known_mark(cls, value: object) -> object:
        """With no mark that we know, the classifier judges the sentence."""
        spelt = value.strip().lower() if isinstance(value, str) else None
        return spelt if spelt in get_args(ProfileMark) else None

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


class ItemFact(BaseModel):
    messages: Annotated[list[Annotated[int, Within("messages")]], Within("one", exact=True)]
    text: Annotated[str, Brief(200)]
    keywords: Keywords


class ItemFacts(BaseModel):
    facts: Annotated[list[ItemFact], Within("facts", exact=True)]


class Taste(BaseModel):
    messages: MessageNumbers
    quotes: Annotated[list[Annotated[str, Brief(200)]], Within("keywords")]
    text: Annotated[str, Brief(200)]
    likes: bool
    attribute: Annotated[str, Brief(40)]
    keywords: Keywords


class Tastes(BaseModel):
    facts: Annotated[list[Taste], Within("facts")]


class Extractor(Agent[Window, Extraction]):
    name = "extractor"
    task_type = Window
    reply_type = Extraction

    def section(self, task: Window) -> str | None:
        return task.about

    def asked_for(self, task: Window) -> type[BaseModel]:
        if task.about is None:
            return Extraction
        return ItemFacts if task.about == "items" else Tastes

    def show(self, task: Window) -> dict[str, str]:
        if task.about:
            lines = numbered(list(map(_item_line, task.messages)))
            return {"known": "", "messages": lines, "focus": ""}
        focus = ""
        if task.missed:
            listed = ", ".join(map(str, task.missed))
            focus = (
                f"A first reading kept no names or numbers from: {listed}. Write only those facts."
            )
        elif task.context:
            focus = f"Write only what message {task.context + 1} and later ones add."
        # Here and not in the prompt, since a fact is refused without it under any override.
        focus += ' Give each fact its "quotes": words copied exactly from the messages it cites.'
        lines = numbered(list(map(_message_line, task.messages))) + _metadata_lines(task)
        return {"known": known_lines(task), "messages": lines, "focus": focus.strip()}

    def bounds(self, task: Window) -> dict[str, int]:
        fresh = task.messages[task.context :]
        if task.about:
            written = sum(-(-len(shown.words.encode()) // 80) for shown in fresh)
            facts = len(fresh) if task.about == "items" else 1 + len(fresh) // 2 + written
            sizes = {"messages": len(fresh), "facts": facts, "one": 1}
            return sizes | {"topics": 0, "keywords": 3, "known": 0}
        # Far more than a text can hold, yet it ends a small model's loop.
        facts = sum(1 + len(shown.text.encode()) // 20 for shown in fresh)
        topics = 0 if task.missed else 1 + len(fresh) // 2
        sizes = {"messages": len(task.messages), "facts": facts, "topics": topics}
        return sizes | {"keywords": 5, "known": len(task.known)}

    def trace(self, task: Window) -> dict[str, object]:
        return {"source_ids": [shown.source_id for shown in task.messages]}


def _message_line(shown: Shown) -> str:
    return f"[{shown.day}] {shown.author}: {quoted(shown.text)}"


def _metadata_lines(window: Window) -> str:
    by_label = {f"known note {n}": known.metadata for n, known in enumerate(window.known, 1)}
    by_label |= {f"message {n}": shown.metadata for n, shown in enumerate(window.messages, 1)}
    return metadata_lines(by_label, " Write a separate matter's fact even if another has its like.")


def known_lines(window: Window) -> str:
    """The known notes, numbered apart from the messages; empty if there are none."""
    lines = [f"Note {n}. [{k.day}] {quoted(k.text)}" for n, k in enumerate(window.known, 1)]
    return "\n".join(["Known notes:", *lines, "", "Messages:"]) if lines else ""


def shown_text(window: Window) -> str:
    """All that the extractor reads, for the verifier."""
    line = _item_line if window.about else _message_line
    lines = (f"Message {n}. {line(shown)}" for n, shown in enumerate(window.messages, 1))
    return "\n".join([known_lines(window), *lines]).strip() + _metadata_lines(window)


def _item_line(shown: Shown) -> str:
    """An interaction's `author` says what the user did; a catalogue entry has none."""
    line = f"{shown.author} {quoted(shown.text)}".lstrip()
    return f"{line} and wrote {quoted(shown.words)}" if shown.words else line
