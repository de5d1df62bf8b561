"""What every agent consists of, and one attempt at its task."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Generic, Self, TypeVar

from pydantic import BaseModel

from memorist.agents.client.chat import Chat, Request
from memorist.agents.replies import BadReplyError, read_reply, strict_schema
from memorist.domain.notes import Note
from memorist.domain.results import Usage
from memorist.domain.settings import AgentName
from memorist.prompts import Prompt

Task = TypeVar("Task", bound=BaseModel)
Reply = TypeVar("Reply", bound=BaseModel)

_ECHOED_CHARS = 600


class Agent(ABC, Generic[Task, Reply]):
    name: AgentName
    task_type: type[Task]
    reply_type: type[Reply]

    @abstractmethod
    def show(self, task: Task) -> dict[str, str]:
        """A value for each of the prompt's placeholders."""

    @abstractmethod
    def bounds(self, task: Task) -> dict[str, int]:
        """The size of each numbered list that the reply's schema refers to."""

    def section(self, task: Task) -> str | None:
        """The section of the prompt that instructs this task, if the main one does not."""
        return None

    def asked_for(self, task: Task) -> type[BaseModel]:
        """The schema that the model is given: `reply_type`, or a leaner one that reads as it."""
        return self.reply_type

    def prompt_for(self, task: Task, prompt: Prompt) -> Prompt:
        name = self.section(task)
        return prompt.sections[name] if name else prompt

    def pictures(self, task: Task) -> list[str]:
        """Data URLs of what the model is shown beside the prompt."""
        return []

    def check(self, task: Task, reply: Reply) -> None:
        """Raise `BadReplyError` if a well-formed reply still cannot be used."""

    def trace(self, task: Task) -> dict[str, object]:
        """What callbacks are told of the task, beside the user and the agent."""
        return {}


class Rejection(BaseModel):
    """A bad reply, as it is shown to the model on the retry."""

    reply: str
    error: str
    cut_off: bool = False
    remedy: str = ""
    """What the user can do if the retry fails too."""


@dataclass(frozen=True)
class Attempt(Generic[Reply]):
    outcome: Reply | Rejection
    usage: Usage


def attempt(
    agent: Agent[Task, Reply],
    task: Task,
    chat: Chat,
    prompt: Prompt,
    *,
    after: Rejection | None = None,
    metadata: Mapping[str, str] | None = None,
    on_text: Callable[[str], None] | None = None,
) -> Attempt[Reply]:
    """Ask once. Transport faults that outlast their retries raise `ModelError`."""
    system, user = agent.prompt_for(task, prompt).fill(agent.show(task))
    messages = [("system", system), ("user", user)] if system else [("user", user)]
    if after:
        complaint = f"That reply was rejected: {after.error}. Reply again, with JSON only."
        messages += [("assistant", after.reply or "(nothing)"), ("user", complaint)]
    bounds = agent.bounds(task)
    schema = strict_schema(agent.asked_for(task), bounds)
    traced = {**(metadata or {}), **agent.trace(task)}
    request = Request(agent.name, messages, schema, traced, on_text, agent.pictures(task))
    completion = chat.complete(request)
    outcome: Reply | Rejection
    try:
        outcome = read_reply(completion, agent.reply_type, bounds)
        agent.check(task, outcome)
    except BadReplyError as error:
        echo = completion.text.strip()[:_ECHOED_CHARS]
        outcome = Rejection(
            reply=echo, error=str(error), cut_off=completion.cut_off, remedy=error.remedy
        )
    usage = Usage.of(
        agent.name,
        calls=1,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        bad_replies=int(isinstance(outcome, Rejection)),
    )
    return Attempt(outcome, usage)


def quoted(text: str) -> str:
    """Stored text on one line, so that it cannot pose as another entry or as an instruction."""
    return json.dumps(text, ensure_ascii=False)


class Dated(BaseModel):
    """A note as an agent is shown it."""

    text: str
    kind: str = "fact"
    day: str = ""
    """When it was stated."""

    @classmethod
    def of(cls, note: Note, most_chars: int | None = None) -> Self:
        text = note.text[:most_chars] + "…" * (len(note.text) > (most_chars or len(note.text)))
        return cls(text=text, kind=note.kind, day=note.stated_at.date().isoformat())

    def __str__(self) -> str:
        return f"[{f'{self.kind} {self.day}'.strip()}] {quoted(self.text)}"


def numbered(lines: list[str], first: int = 1) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, first))
