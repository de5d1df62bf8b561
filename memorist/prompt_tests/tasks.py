"""Finding an agent by name, and building its task from what a person writes in a case."""

from collections.abc import Iterator, Sequence
from importlib import import_module
from itertools import count
from types import NoneType, UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin

from pydantic import BaseModel

from memorist.agents.agent import Agent
from memorist.agents.extractor import Window
from memorist.agents.verifier import NoteVerifier
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import AGENT_NAMES
from memorist.domain.sources import Source
from memorist.prompt_tests.note_tasks import Dialogue, Interactions, Items, build_doubts


class BuiltTask(NamedTuple):
    agent: Agent[Any, Any]
    """The agent in the role that this task is for."""
    task: BaseModel
    sources: Sequence[Source] = ()
    """The messages that the extractor's quotes must stand in."""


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


def build_task(agent: Agent[Any, Any], written: dict[str, Any]) -> BuiltTask:
    """Raises `ValueError` for a task that the agent could not be given."""
    if agent.task_type is Window:
        if "items" in written:
            return BuiltTask(agent, Items.model_validate(written).window())
        if "interactions" in written:
            return BuiltTask(agent, Interactions.model_validate(written).window())
        dialogue = Dialogue.model_validate(written)
        return BuiltTask(agent, dialogue.window(), dialogue.sources())
    if agent.name == "verifier" and "doubts" in written:
        return BuiltTask(NoteVerifier(), build_doubts(written))
    task: BaseModel = agent.task_type.model_validate(_spelt_out(written, agent.task_type, count(1)))
    try:
        agent.show(task)
        agent.bounds(task)
    except LookupError as error:
        raise ValueError(f"the {agent.name} cannot use a value in it ({error})") from None
    return BuiltTask(agent, task)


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
