"""Importing files: every record is committed first, and distilled afterwards."""

from collections import defaultdict

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.results import Receipt
from memorist.importers.base import Options, Record
from memorist.importers.driver import Importer, Progress, read_paths
from memorist.workflows.running import Runner


def import_files(
    runner: Runner,
    paths: object,
    *,
    user_id: object,
    namespace: object,
    timezone: object,
    wait: bool,
    progress: Progress | None,
) -> Receipt:
    with runner.call() as services:
        settings = services.settings
        checks.read_optional_id(namespace, "namespace", settings)
        named = checks.read_optional_id(user_id, "user_id", settings)
        options = Options(settings, services.zone(timezone), named)
        queued: dict[Owner, list[str]] = defaultdict(list)

        def add(user: str, records: list[Record]) -> Receipt:
            given = {"records": records, "user_id": user, "namespace": namespace}
            receipt = runner.write(given, wait=False)
            queued[services.owner(given)] += [entry.id for entry in receipt.pending]
            return receipt

        receipt = Importer(add, options, progress).run(read_paths(paths))
        if wait:
            receipt.pending = []
            for owner, ids in queued.items():
                receipt.extend(runner.distil(owner, ids) if ids else Receipt())
        return receipt
