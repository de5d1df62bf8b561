"""Importing files: every record is committed first, and distilled afterwards."""

from collections import defaultdict
from dataclasses import replace
from functools import partial

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.messages import Incoming
from memorist.domain.records import RecordIds
from memorist.domain.results import Receipt
from memorist.domain.sources import Source
from memorist.importers.base import Record
from memorist.importers.driver import Importer, Progress, read_options, read_paths
from memorist.stores import tables
from memorist.stores.opening import store_folder
from memorist.stores.tombstones import buried_ids
from memorist.workflows.describing import with_describer
from memorist.workflows.intake import located, redacted
from memorist.workflows.running import Runner
from memorist.workflows.services import Services


def import_files(
    runner: Runner,
    paths: object,
    *,
    user_id: object,
    namespace: object,
    timezone: object,
    date_order: object,
    me: object,
    wait: bool,
    progress: Progress | None,
) -> Receipt:
    with runner.call() as services:
        settings = services.settings
        checks.read_optional_id(namespace, "namespace", settings)
        options = read_options(settings, user_id, timezone, date_order, me)
        options = replace(options, may_rename=partial(_may_rename, services, namespace))
        spent = Receipt()
        if user_id is not None:
            owner = checks.read_owner(user_id, namespace, settings)
            options = replace(
                options,
                known=partial(_is_known, services, owner),
                session=partial(_session, services, owner),
            )
            options = with_describer(options, services, owner, spent)
        queued: dict[Owner, list[str]] = defaultdict(list)

        def add(user: str, records: list[Record]) -> Receipt:
            given = {"records": records, "user_id": user, "namespace": namespace}
            receipt = runner.write(given, wait=False)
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
        rows = ledger.rows_in(tables.sources, "id", "session_id", [session_id])
        return list(ledger.sources(row.id for row in rows).values())


def _is_known(services: Services, owner: Owner, id: str) -> bool:
    with services.store.rows(owner) as ledger:
        stored = ledger.rows_in(tables.sources, "id", "id", [id])
        return bool(stored or buried_ids(ledger, services.store.secret, [id]))


def _may_rename(
    services: Services, namespace: object, user_id: str, source: Source, id: str
) -> bool:
    """If that id is free, or holds this very row; and the row is not stored already."""
    try:
        with services.rows(user_id, namespace) as ledger:
            stored = ledger.sources([source.id, id])
        if source.id in stored or id not in stored:
            return not stored
        kept = located(redacted([Incoming(source)], services.redact)[0])
    except InvalidInputError:
        # Storing the row raises it again, and names the row.
        return False
    return any(RecordIds().name(item.source) == RecordIds().name(stored[id]) for item in kept)
