"""The store that a run ranks from: loaded with no model, and perhaps kept for the next run."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from time import perf_counter

from pydantic import BaseModel, ValidationError

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.evaluation.datasets.ratings import EventLog
from memorist.evaluation.runs.scratch import without_models
from memorist.memory import Memory

_RECORD = "loaded.json"


class Loading(BaseModel):
    """`reused` means that the times are those of the earlier run that built the store."""

    fingerprint: str
    items: int
    interactions: int
    item_seconds: float
    interaction_seconds: float
    reused: bool = False


def fingerprint(log: EventLog, settings: Settings) -> str:
    return digest(repr(log.items), repr(log.shared), settings.embedder, size=16)


def open_store(folder: Path, settings: Settings) -> Memory:
    """Always local, and with no background thread to distil users who are not evaluated."""
    local = {"database_url": None, "chroma_url": None, "background": False}
    return Memory(folder, settings=settings.model_copy(update=local))


@contextmanager
def loaded_store(
    log: EventLog, settings: Settings, kept: Path | None
) -> Iterator[tuple[Path, Loading]]:
    """A temporary folder. A run changes it, so a kept store is only ever copied."""
    with tempfile.TemporaryDirectory(prefix="memorist-eval-", ignore_cleanup_errors=True) as name:
        folder = Path(name) / "store"
        if kept and kept.exists() and any(kept.iterdir()):
            loading = _kept_record(kept, fingerprint(log, settings))
            shutil.copytree(kept, folder)
        else:
            if kept:
                kept.mkdir(parents=True, exist_ok=True)
            loading = _load(log, settings, folder)
            if kept:
                shutil.copytree(folder, kept, dirs_exist_ok=True)
                (kept / _RECORD).write_text(loading.model_dump_json(), encoding="utf-8")
        yield folder, loading


def _load(log: EventLog, settings: Settings, folder: Path) -> Loading:
    batch, started = settings.max_batch, perf_counter()
    with open_store(folder, without_models(settings)) as memory:
        for start in range(0, len(log.items), batch):
            memory.add_items(log.items[start : start + batch])
        stocked = perf_counter()
        # An export of ratings usually lists them user by user.
        events = sorted(log.shared, key=lambda event: event.user)
        for start in range(0, len(events), batch):
            memory.observe([event.interaction() for event in events[start : start + batch]])
    return Loading(
        fingerprint=fingerprint(log, settings),
        items=len(log.items),
        interactions=len(log.shared),
        item_seconds=stocked - started,
        interaction_seconds=perf_counter() - stocked,
    )


def _kept_record(kept: Path, wanted: str) -> Loading:
    remedy = "Give --store a new or empty folder."
    try:
        loading = Loading.model_validate_json((kept / _RECORD).read_bytes())
    except (OSError, ValidationError):
        raise InvalidInputError(f"{kept} is not a store kept by this command. {remedy}") from None
    if loading.fingerprint != wanted:
        raise InvalidInputError(f"{kept} was loaded from other data or another embedder. {remedy}")
    return loading.model_copy(update={"reused": True})
