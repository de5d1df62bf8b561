"""Writing one user's memory, or everyone's, as JSON Lines."""

import io
import os
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import IO, Any

import sqlalchemy as sa

from memorist.domain.checks import Owner, read_optional_id
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.notes import LinkRecord, NoteRecord
from memorist.domain.results import PolicyVersion
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.operations.export import format as form
from memorist.retrieval.ranking import reranker as reranking
from memorist.services import Services
from memorist.stores.ledger import learning, pins, policies, tombstones, usage, work
from memorist.stores.ledger.database import batched
from memorist.stores.ledger.items import item_ids, stored_items
from memorist.stores.ledger.ledger import Ledger, find_scope, owners
from memorist.stores.ledger.sources import interacted_item_ids
from memorist.stores.store import Store


def export(services: Services, file: object, user_id: object) -> int:
    """Write an export, and return the number of rows between the header and the end."""
    user = read_optional_id(user_id, "user_id", services.settings)
    if isinstance(file, str | os.PathLike):
        try:
            with _replacing(_target(file, services.store)) as stream:
                return _write(services, stream, user)
        except OSError as error:
            raise StoreError(
                f"Cannot write {file}: {error.strerror}. Check that its folder exists, is "
                "writable and has room."
            ) from error
    if not hasattr(file, "write"):
        raise InvalidInputError(f"file must be a path or an open file, not {type(file).__name__}.")
    try:
        return _write(services, file, user)
    except BrokenPipeError:
        raise
    except (OSError, ValueError) as error:
        raise StoreError(
            f"Cannot write the export: {error}. Give a file that is open for writing, with room."
        ) from error


def _write(services: Services, stream: Any, user_id: str | None) -> int:
    store = services.store
    binary = isinstance(stream, io.RawIOBase | io.BufferedIOBase) or "b" in str(
        getattr(stream, "mode", "")
    )
    # Escaped, the text is valid UTF-8 whatever code page the stream was opened with.
    ascii_only = not (getattr(stream, "encoding", None) or "utf").lower().startswith("utf")

    def put(row: dict[str, Any]) -> None:
        line = form.line_of(row, ascii_only=ascii_only)
        stream.write(line.encode() if binary else line)

    count, name = 0, form.store_name(store.secret)
    with store.database.read() as connection:
        about = {"format": form.FORMAT, "version": form.VERSION, "exported_at": now().isoformat()}
        put({"type": form.HEADER, **about})
        found = owners(connection, user_id)
        ledgers = {owner: Ledger(connection, find_scope(connection, owner)) for owner in found}
        items = item_ids(connection) if user_id is None else _items_had(ledgers.values())
        shared = [] if user_id is not None else policies.read_versions(connection, None)
        owned = (
            row
            for owner, ledger in ledgers.items()
            for row in chain(_rows(ledger, owner, name), _learnt_rows(ledger, owner, services))
        )
        for row in chain(_item_rows(connection, items), map(_global_policy_row, shared), owned):
            put(row)
            count += 1
    put({"type": form.END, "rows": count})
    if hasattr(stream, "flush"):
        stream.flush()
    return count


def _items_had(ledgers: Iterable[Ledger]) -> list[str]:
    return list(dict.fromkeys(id for ledger in ledgers for id in interacted_item_ids(ledger)))


def _item_rows(connection: sa.Connection, ids: list[str]) -> Iterator[dict[str, Any]]:
    for batch in batched(ids, 1_000):
        stored = stored_items(connection, batch)
        for item, removed in (stored[id] for id in batch if id in stored):
            yield {"type": form.ITEM, "data": item.model_dump() | {"removed": removed}}


def _rows(ledger: Ledger, owner: Owner, store_name: str) -> Iterator[dict[str, Any]]:
    """Yield an owner's rows in the ledger's order, which decides neighbours and breaks ties."""
    yield from (form.row_of("source", owner, source) for source in ledger.stream(Source))
    yield from (form.row_of("note", owner, record) for record in ledger.stream(NoteRecord))
    yield from (form.row_of("link", owner, record) for record in ledger.stream(LinkRecord))
    for item in work.pending(ledger):
        yield form.row_of("pending", owner, item)
    for id, pinned in pins.load(ledger).items():
        yield form.row_of("pin", owner, form.Pin(id=id, pinned=pinned))
    yield from (form.row_of("usage", owner, spent) for spent in usage.load(ledger))
    for digest in tombstones.all_digests(ledger):
        yield form.row_of("tombstone", owner, form.Tombstone(store=store_name, digest=digest))


def _global_policy_row(version: PolicyVersion) -> dict[str, Any]:
    return {"type": form.GLOBAL_POLICY, "data": version.model_dump(mode="json"), "optional": True}


def _learnt_rows(ledger: Ledger, owner: Owner, services: Services) -> Iterator[dict[str, Any]]:
    for version in policies.read_versions(ledger.connection, ledger.scope.key):
        yield form.row_of("policy_version", owner, version)
    for entry in learning.read_log(ledger):
        yield form.row_of("feedback", owner, entry)
    if learning.load(ledger):
        policy = services.policy(owner)
        reranker, asked = reranking.restore(ledger, policy)
        if reranker:
            saved = reranking.to_saved(ledger, policy, reranker, asked)
            yield form.row_of("reranker", owner, form.RerankerWeights.of(saved))


def _target(file: str | os.PathLike[str], store: Store) -> Path:
    if not os.fspath(file) or "\0" in str(file):
        raise InvalidInputError("The file's name is empty or holds a NUL. Give a path.")
    path = Path(file).expanduser()
    if path.is_dir():
        raise InvalidInputError(f"{path} is a folder. Name a file, such as {path / 'all.jsonl'}.")
    ledger = os.path.realpath(store.database.name or "")
    if os.path.realpath(path) in (ledger, f"{ledger}-wal", f"{ledger}-shm"):
        raise InvalidInputError(f"{path} is the store's own ledger. Export to another file.")
    return path


@contextmanager
def _replacing(path: Path) -> Iterator[IO[bytes]]:
    """Open a file that only its owner can read, and that appears whole or not at all."""
    if path.exists() and not path.is_file():
        # A pipe or a device must be written to, not replaced.
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    handle, partial = tempfile.mkstemp(prefix=".export-", suffix=".partial", dir=path.parent)
    try:
        with os.fdopen(handle, "wb") as stream:
            yield stream
            stream.flush()
            os.fsync(handle)
        Path(partial).replace(path)
    finally:
        Path(partial).unlink(missing_ok=True)
