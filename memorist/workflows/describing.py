"""Lending the describe graph to the readers of photos and videos."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from memorist.agents.describer import holding
from memorist.domain.checks import Owner
from memorist.domain.errors import ModelError
from memorist.domain.messages import Incoming
from memorist.domain.records import read_record
from memorist.domain.results import Receipt, Usage
from memorist.domain.times import now
from memorist.importers.base import Describe, Description, Options, Record
from memorist.importers.media import CAPTIONED
from memorist.workflows.describe import build_describe
from memorist.workflows.intake import redacted
from memorist.workflows.services import Services

_PAUSE_GROWTH = 4


def with_describer(options: Options, services: Services, owner: Owner, receipt: Receipt) -> Options:
    """The same options, if no vision model is named."""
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
    """What it spends is added to `receipt`."""
    return _Asker(services, owner, receipt) if "describer" in services.chats else None


class _Asker:
    """Asks a failing endpoint ever more seldom, so that a long import notices its return."""

    def __init__(self, services: Services, owner: Owner, receipt: Receipt) -> None:
        self._graph = build_describe(lambda: services)
        self._owner, self._receipt = owner, receipt
        self._failures = self._pause = 0

    def __call__(self, jpegs: Sequence[bytes], kind: str) -> Description:
        if self._pause:
            self._pause -= 1
            raise ModelError(f"The vision model was not asked, after {self._failures} failures.")
        with holding(jpegs) as names:
            result = self._graph.invoke({**self._owner._asdict(), "kind": kind, "pictures": names})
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
    """Not if the hook drops it, nor if it changes the text that the picture itself shows."""
    source = read_record(record, "It", services.zone(), services.settings, now())
    kept, _ = redacted([Incoming(source, timed=True)], services.redact)
    return bool(kept) and (kept[0].source.ocr or "") == (source.ocr or "")
