"""Finding an agent by name, and building its task from what a person writes in a case."""

import re
from collections.abc import Iterator
from datetime import date, timedelta
from importlib import import_module
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, Field

from memorist.agents.agent import Agent
from memorist.agents.extractor import Known, Shown, Window
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import AGENT_NAMES
from memorist.text.dates import known_language
from memorist.text.dates.annotate import with_dates

_KNOWN_SINCE = timedelta(days=30)
_TURN = re.compile(r"([^:：]+?)\s*(?::\s|：)\s*(.+)", re.DOTALL)


class _Dialogue(BaseModel):
    """The extractor's task, with each message written as "Name: text"."""

    model_config = ConfigDict(extra="forbid")

    day: date
    messages: list[str] = Field(min_length=1)
    context: int = Field(0, ge=0)
    missed: list[int] = []
    known: list[str] = []
    languages: list[str] = ["en"]

    def window(self) -> Window:
        if not all(map(known_language, self.languages)):
            raise ValueError("languages must be two-letter codes, such as 'en'")
        if self.context >= len(self.messages):
            raise ValueError("context must be less than the number of messages")
        if not all(1 <= number <= len(self.messages) for number in self.missed):
            raise ValueError("missed must hold the numbers of messages")
        day, shown = f"{self.day.isoformat()} {self.day:%a}", []
        for number, message in enumerate(self.messages, 1):
            if not (parts := _TURN.fullmatch(message.strip())):
                raise ValueError(f'message {number} must be written as "Name: text"')
            author, text = parts[1], with_dates(parts[2], self.day, self.languages)
            shown.append(Shown(source_id=str(number), day=day, author=author, text=text))
        known = [Known(text=text, day=(self.day - _KNOWN_SINCE).isoformat()) for text in self.known]
        return Window(messages=shown, context=self.context, missed=self.missed, known=known)


def agent_named(name: str) -> Agent[Any, Any]:
    """Each agent is the `Agent` in the module of its name, so a new one needs no entry here."""
    wanted = name.strip().lower()
    if wanted not in AGENT_NAMES:
        raise InvalidInputError(
            f"There is no agent {name!r}. Name one of: {', '.join(AGENT_NAMES)}."
        )
    members = vars(import_module(f"memorist.agents.{wanted}")).values()
    kinds = [kind for kind in members if isinstance(kind, type) and Agent in kind.__mro__]
    agent: Agent[Any, Any] = next(kind for kind in kinds if getattr(kind, "name", "") == wanted)()
    return agent


def build_task(agent: Agent[Any, Any], written: dict[str, Any]) -> BaseModel:
    """Raises `ValueError` for a task that the agent could not be given."""
    if agent.task_type is Window:
        return _Dialogue.model_validate(written).window()
    task: BaseModel = agent.task_type.model_validate(_spelt_out(written, agent.task_type, count(1)))
    try:
        agent.show(task)
        agent.bounds(task)
    except LookupError as error:
        raise ValueError(f"the {agent.name} cannot use a value in it ({error})") from None
    return task


def item_type(annotation: Any) -> Any:
    """What a field holds, under any list, `None` and annotation."""
    origin, parts = get_origin(annotation), get_args(annotation)
    present = [part for part in parts if part is not NoneType]
    if origin in (list, Annotated) or (origin in (Union, UnionType) and len(present) == 1):
        return item_type(present[0])
    return annotation


def is_model(kind: Any) -> bool:
    return isinstance(kind, type) and BaseModel in kind.__mro__


def _spelt_out(value: Any, kind: Any, ids: Iterator[int]) -> Any:
    """Ids are made up, and a text stands for an object that needs nothing else."""
    if not is_model(kind):
        return value
    if isinstance(value, list):
        return [_spelt_out(item, kind, ids) for item in value]
    fields = kind.model_fields
    required = [name for name, field in fields.items() if field.is_required()]
    id_fields = [name for name in required if name.rpartition("_")[2] == "id"]
    needed = [name for name in required if name not in id_fields]
    if isinstance(value, str) and len(needed) == 1:
        value = {needed[0]: value}
    if not isinstance(value, dict):
        return value
    if unknown := value.keys() - fields.keys():
        raise ValueError(f"{min(unknown)!r} is not one of the fields {', '.join(fields)}")
    return {name: str(next(ids)) for name in id_fields} | {
        name: _spelt_out(item, item_type(fields[name].annotation), ids)
        for name, item in value.items()
    }
