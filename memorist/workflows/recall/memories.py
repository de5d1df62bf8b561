"""The memories that one search reads: the call's own, then those of `also_read`."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from memorist.domain.checks import Owner
from memorist.domain.inputs.sharing import Shared, read_shared
from memorist.domain.notes import NOTE_PREFIX
from memorist.domain.results import Hit
from memorist.services import Services

# No source's id starts as a note's does, and no note's id goes on like this.
_PREFIX = re.compile(rf"^{NOTE_PREFIX}shared\d+:")
_ONLY_OWN = dict.fromkeys(("also_read", "exclude_session", "exclude_from"))


class Searched(NamedTuple):
    """One memory of a search."""

    owner: Owner
    arguments: dict[str, Any]
    """The search's arguments, for this memory alone."""
    shared: Shared | None = None
    prefix: str = ""
    """Ids are unique only within a memory. Where hits of several meet, theirs start with this."""
    mark: str = ""
    """What says on a line whose it is; empty if the search reads one memory."""

    def prefixed(self, hit: Hit) -> Hit:
        if not self.prefix:
            return hit
        ids = [self.prefix + id for id in hit.source_ids]
        return hit.model_copy(update={"id": self.prefix + hit.id, "source_ids": ids})

    def holds(self, hit: Hit) -> bool:
        """Whether a prefixed hit is of this memory."""
        return hit.id == self.prefix + plain_id(hit.id)

    def own(self, hits: Sequence[Hit]) -> list[Hit]:
        """Pick this memory's from among prefixed hits, and give them their ids back."""
        return [plain(hit) for hit in hits if self.holds(hit)]


def memories_of(services: Services, arguments: Mapping[str, Any]) -> list[Searched]:
    """List the memories that a search with those arguments reads."""
    own = services.owner(arguments)
    shared = read_shared(arguments.get("also_read"), own, services.settings)
    found = [Searched(own, {**arguments, "also_read": None}, mark="own memory" if shared else "")]
    for number, one in enumerate(shared, 1):
        theirs = {**arguments, **one.owner._asdict(), **_ONLY_OWN}
        prefix = f"{NOTE_PREFIX}shared{number}:"
        found.append(Searched(one.owner, theirs, one, prefix, f"shared memory: {one.name}"))
    return found


def with_prefixes(services: Services, hits: list[Hit], arguments: Mapping[str, Any]) -> list[Hit]:
    """Give the hits of a search ids that are unique among its memories."""
    if not arguments.get("also_read"):
        return hits
    by_owner: dict[object, Searched] = {one.owner: one for one in memories_of(services, arguments)}
    return [by_owner[hit.user_id, hit.namespace].prefixed(hit) for hit in hits]


def plain_id(id: str) -> str:
    return _PREFIX.sub("", id)


def plain(hit: Hit) -> Hit:
    if hit.id == plain_id(hit.id):
        return hit
    ids = list(map(plain_id, hit.source_ids))
    return hit.model_copy(update={"id": plain_id(hit.id), "source_ids": ids})
