"""Long-term memory for chat apps, as LangGraph workflows."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from memorist.domain.errors import (
    EmbedderError,
    InvalidInputError,
    MemoristError,
    ModelError,
    NotFoundError,
    StoreError,
)

if TYPE_CHECKING:
    from memorist.domain.erasure import Erasure
    from memorist.domain.notes import Link, Note
    from memorist.domain.results import (
        Answer,
        Context,
        Hit,
        Profile,
        Receipt,
        Recommendation,
        Redistillation,
        Reset,
        UsageReport,
    )
    from memorist.domain.settings import Settings
    from memorist.domain.sources import Source
    from memorist.domain.tuning import TuningReport
    from memorist.interfaces.remote import RemoteMemory
    from memorist.memory import Memory

__all__ = [
    "Answer",
    "Context",
    "EmbedderError",
    "Erasure",
    "Hit",
    "InvalidInputError",
    "Link",
    "MemoristError",
    "Memory",
    "ModelError",
    "NotFoundError",
    "Note",
    "Profile",
    "Receipt",
    "Recommendation",
    "Redistillation",
    "RemoteMemory",
    "Reset",
    "Settings",
    "Source",
    "StoreError",
    "TuningReport",
    "UsageReport",
]

_HOMES = (
    "domain.results",
    "domain.erasure",
    "domain.tuning",
    "domain.notes",
    "domain.sources",
    "domain.settings",
    "memory",
)


def __getattr__(name: str) -> Any:
    """Imported on first use, so that the command starts without LangGraph."""
    homes = ("interfaces.remote",) if name == "RemoteMemory" else _HOMES
    for home in homes if name in __all__ else ():
        if found := getattr(import_module(f"memorist.{home}"), name, None):
            globals()[name] = found
            return found
    raise AttributeError(f"module 'memorist' has no attribute {name!r}")
