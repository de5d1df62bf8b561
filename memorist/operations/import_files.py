"""Importing files: every record is committed first, and distilled afterwards."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError, ModelError
from memorist.domain.inputs.messages import Incoming
from memorist.domain.inputs.records import RecordIds, read_record
from memorist.domain.results import Receipt, Usage
from memorist.domain.sources import Source
from memorist.domain.times import now
from memorist.importers.base import Describe, Description, Options, Record
from memorist.importers.driver import Importer, Progress, read_options, read_paths
from memorist.importers.media.common import CAPTIONED
from memorist.runtime.runner import Runner
from memorist.services import Services
from memorist.stores.ledger.sources import session_sources, source_ids, source_keys
from memorist.stores.ledger.tombstones import find_id_tombstones
from memorist.stores.opening import store_folder
from memorist.workflows.describe import Pictures, build_describe
from memorist.writes.sources.commit import add_place_names, apply_redact, clean

_PAUSE_GROWTH = 4


def import_files(
    runner: Runner,
    paths: object,
    *,
    user_id: object,
    namespace: object,
    timezone: object,
    date_order: object,
    me: object,
    encoding: object,
    wait: bool,
    progress: Progress | None,
) -> Receipt:
    """Read files into sources and store them; then, with `wait`, distil them."""
    with runner.call() as services:
        settings = services.settings
        checks.read_optional_id(namespace, "namespace", settings)
        options = read_options(settings, user_id, timezone, date_order, me, encoding)
        options = replace(options, may_rename=partial(_may_rename, services, namespace))
        spent = Receipt()
        if user_id is not None:
            owner = checks.read_owner(user_id, namespace, settings)
            options = replace(
                options,
                known=partial(_is_known, services, owner),
                forgotten=partial(_is_forgotten, services, owner),
                session=partial(_session, services, owner),
                ids=partial(_ids, services, owner),
            )
            options = with_describer(options, services, owner, spent)
        queued: dict[Owner, list[str]] = defaultdict(list)

        def add(user: str, records: list[Record]) -> Receipt:
            given = {"records": records, "user_id": user, "namespace": namespace}
            receipt = runner.write(given, wait=False, embed_now=True)
            queued[services.owner(given)] += [entry.id for entry in receipt.pending]
            return receipt

        folder = store_folder(settings)
        receipt = Importer(add, options, progress).run(
            read_paths(paths), [folder] if folder else []
        )
        receipt.extend(spent)
        if wait:
            receipt.pending = []
            for owner, ids in queued.items():
                receipt.extend(runner.distil(owner, ids) if ids else Receipt())
        return receipt


def _session(services: Services, owner: Owner, session_id: str) -> list[Source]:
    with services.store.rows(owner) as ledger:
        return session_sources(ledger, session_id)


def _ids(services: Services, owner: Owner, prefix: str) -> list[str]:
    with services.store.rows(owner) as ledger:
        return [id for id in source_ids(ledger) if id.startswith(prefix)]


def _is_known(services: Services, owner: Owner, id: str) -> bool:
    with services.store.rows(owner) as ledger:
        stored = source_keys(ledger, [id])
        return bool(stored or find_id_tombstones(ledger, services.store.secret, [id]))


def _is_forgotten(services: Services, owner: Owner, id: str) -> bool:
    with services.store.rows(owner) as ledger:
        return bool(find_id_tombstones(ledger, services.store.secret, [id]))


def _may_rename(
    services: Services, namespace: object, user_id: str, source: Source, id: str
) -> bool:
    """Whether a row may take that id: it is free or holds this very row, and the row is new."""
    try:
        with services.rows(user_id, namespace) as ledger:
            stored = ledger.sources([source.id, id])
        if source.id in stored or id not in stored:
            return not stored
        # The row may have been stored before its date was read, or before secrets were masked.
        given = [Incoming(source if stored[id].at else source.model_copy(update={"at": None}))]
        kept = add_place_names(apply_redact(given, services.redact)[0] + clean(given, services)[0])
    except InvalidInputError:
        # Storing the row raises it again, and names the row.
        return False
    return any(RecordIds().name(item.source) == RecordIds().name(stored[id]) for item in kept)


def with_describer(options: Options, services: Services, owner: Owner, receipt: Receipt) -> Options:
    """Add the vision model to the import's options, if one is named."""
    describe = describer_for(services, owner, receipt)
    if describe is None:
        return options
    return replace(
        options,
        describe=describe,
        uncaptioned=partial(_uncaptioned, services, owner),
        may_show=partial(_may_show, services) if services.redact else None,
    )


def describer_for(services: Services, owner: Owner, receipt: Receipt) -> Describe | None:
    """Make the function that describes pictures, or None with no vision model.

    What it spends is added to `receipt`.
    """
    return _Asker(services, owner, receipt) if "describer" in services.chats else None


class _Asker:
    """Describes pictures. It asks a failing endpoint ever more seldom, but notices its return."""

    def __init__(self, services: Services, owner: Owner, receipt: Receipt) -> None:
        self._graph = build_describe(lambda: services)
        self._owner, self._receipt = owner, receipt
        self._failures = self._pause = 0

    def __call__(self, jpegs: Sequence[bytes], kind: str) -> Description:
        if self._pause:
            self._pause -= 1
            raise ModelError(f"The vision model was not asked, after {self._failures} failures.")
        pictures = Pictures(jpegs)
        given = {**self._owner._asdict(), "kind": kind, "pictures": list(pictures.urls)}
        result = self._graph.invoke(given, context=pictures)
        self._receipt.usage += Usage.model_validate(result["usage"])
        fault = result["fault"]
        self._failures = self._failures + 1 if fault and fault["kind"] != "bad_reply" else 0
        # One failure may be the picture's own.
        if self._failures > 1:
            self._pause = _PAUSE_GROWTH**self._failures
        if fault:
            raise ModelError(fault["reason"])
        return Description(**result["description"])


def _uncaptioned(services: Services, owner: Owner, id: str) -> Record | None:
    with services.store.rows(owner) as ledger:
        source = ledger.sources([id]).get(id)
    if source is None or source.metadata.get(CAPTIONED):
        return None
    return source.model_dump(exclude={"recorded_at", "position"}, exclude_none=True)


def _may_show(services: Services, record: Record) -> bool:
    """Whether a picture may go to the model: not if `redact` drops it or changes its text."""
    source = read_record(record, "It", services.zone(), services.settings, now())
    kept, _ = apply_redact([Incoming(source, timed=True)], services.redact)
    return bool(kept) and (kept[0].source.ocr or "") == (source.ocr or "")
