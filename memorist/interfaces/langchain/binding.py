"""Whose memory a run uses, what it may do there, and who hears of a fault."""

import logging
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import UTC
from typing import Any, TypedDict
from uuid import UUID

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.runtime import get_runtime

from memorist.domain import checks
from memorist.domain.errors import InvalidInputError, MemoristError
from memorist.domain.inputs.sharing import AlsoRead, check_shared
from memorist.domain.results import Receipt
from memorist.domain.settings import Settings
from memorist.domain.times import read_optional_time
from memorist.domain.where import Where, read_where
from memorist.interfaces.turns import MODES, Mode, read_mode
from memorist.memory import Memory

_log = logging.getLogger("memorist")
# The length of an id is the memory's to judge.
_ANY_LENGTH = Settings.model_construct(max_id_chars=sys.maxsize)


class Options(TypedDict, total=False):
    """The keywords that the middleware, nodes, tools and retriever all take."""

    user_id: str | None
    """Ties the part to one user. A run for another is refused."""
    namespace: str | None
    """The namespace for runs that name none."""
    metadata: Mapping[str, Any] | None
    """For all that is stored. A run's `memory_metadata` is added to it."""
    also_read: AlsoRead | None
    """Further memories to read, for runs that name none."""
    mode: Mode
    """The most that a run may do: "on", "read-only" or "off"."""
    on_error: Callable[[Exception], object] | None
    """Called with the exception when memory fails. By default a warning is logged."""


@dataclass(frozen=True)
class Run:
    user_id: str
    namespace: str | None
    session_id: str | None
    writes: bool
    metadata: dict[str, Any] = field(hash=False)
    where: Where = field(hash=False)
    also_read: AlsoRead = field(hash=False)
    expires_at: Any = field(compare=False)

    @property
    def storing(self) -> dict[str, Any]:
        """The keywords of `remember` and `add_facts` that come from the run."""
        return {name: getattr(self, name) for name in ("metadata", "also_read", "expires_at")}

    def narrowed(self, filters: Mapping[str, Any]) -> dict[str, Any]:
        """Return a search's filters, with the run's `also_read`, and its `where` beside theirs."""
        filters = {"also_read": self.also_read, **filters}
        if not self.where:
            return dict(filters)
        return {
            **filters,
            "where": {"$and": list(filter(None, [filters.get("where"), self.where]))},
        }


@dataclass(frozen=True)
class Binding:
    memory: Memory
    options: Options

    def __post_init__(self) -> None:
        if not all(hasattr(self.memory, call) for call in ("context", "remember")):
            raise InvalidInputError(
                f"memory is of type {type(self.memory).__name__}. Give a Memory, such as "
                'Memory("./memory").'
            )
        if unknown := set(self.options) - set(Options.__annotations__):
            raise InvalidInputError(
                f"There is no option {min(unknown)!r}. Use {', '.join(Options.__annotations__)}. "
                "A search's filters go in filters={...}."
            )
        on_error = self.options.get("on_error")
        if on_error is not None and not callable(on_error):
            raise InvalidInputError("on_error must be a function that takes the exception.")
        read_mode(self.options.get("mode"))
        check_shared(self.options.get("also_read"), _ANY_LENGTH)
        checks.read_metadata(self.options.get("metadata"), "metadata", _ANY_LENGTH)

    def run(self, config: RunnableConfig | None = None, *, even_off: bool = False) -> Run | None:
        """The run that is under way, or None if its memory is off."""
        places = (_run_context(), ensure_config(config).get("configurable"))
        modes = [self.options.get("mode"), *(_field(place, "memory_mode") for place in places)]
        mode = max(map(read_mode, modes), key=MODES.index)
        if mode == "off" and not even_off:
            return None

        def given(name: str) -> object:
            values = (_field(place, name) for place in places)
            return next((value for value in values if value is not None), None)

        def named(name: str) -> str | None:
            return _read_id(given(name), name)

        user_id = _one_user(named("user_id"), _read_id(self.options.get("user_id"), "user_id"))
        namespace = named("namespace") or _read_id(self.options.get("namespace"), "namespace")
        metadata = checks.read_metadata(given("memory_metadata"), "memory_metadata", _ANY_LENGTH)
        shared = self.options.get("also_read") if given("also_read") is None else given("also_read")
        read_optional_time(end := given("memory_expires_at"), UTC, "memory_expires_at")
        return Run(
            user_id,
            namespace,
            named("thread_id"),
            writes=mode == "on",
            metadata={**(self.options.get("metadata") or {}), **metadata},
            where=read_where(given("memory_where"), _ANY_LENGTH),
            also_read=check_shared(shared, _ANY_LENGTH),
            expires_at=end,
        )

    def report(self, error: Exception, outcome: str) -> None:
        if on_error := self.options.get("on_error"):
            on_error(error)
        else:
            unforeseen = None if isinstance(error, MemoristError) else error
            _log.warning("%s: %s: %s", outcome, type(error).__name__, error, exc_info=unforeseen)

    def report_failed(self, receipt: Receipt) -> None:
        for reason in dict.fromkeys(entry.reason for entry in receipt.failed):
            self.report(MemoristError(reason), "Stored, with work left pending")


def _run_context() -> object:
    try:
        return getattr(get_runtime(), "context", None)
    except (RuntimeError, KeyError):  # Not inside a graph.
        return None


def _field(place: object, name: str) -> object:
    return place.get(name) if isinstance(place, Mapping) else getattr(place, name, None)


def _read_id(value: object, name: str) -> str | None:
    is_key = type(value) is int or isinstance(value, UUID)
    return checks.read_optional_id(str(value) if is_key else value, name, _ANY_LENGTH)


def _one_user(of_run: str | None, fixed: str | None) -> str:
    if of_run and fixed and of_run != fixed:
        raise InvalidInputError(
            f"This run is for the user {of_run!r}, but its memory was tied to {fixed!r}. Leave "
            "user_id out where you build the middleware, nodes, tools or retriever."
        )
    if user_id := of_run or fixed:
        return user_id
    raise InvalidInputError(
        'This run has no user_id. Pass context={"user_id": ...} or config={"configurable": '
        '{"user_id": ...}}, also when you resume a run; or set memory_mode to "off".'
    )
