"""Forgetting part of a user's memory, then rebuilding their reranker without it."""

import warnings

from memorist.domain.checks import Owner, read_flag
from memorist.domain.erasure import Erasure
from memorist.domain.errors import MemoristError
from memorist.services import Services
from memorist.workflows.common.builder import Graph
from memorist.workflows.recall.feedback import rebuild
from memorist.writes.erasure.forget import erase, preview
from memorist.writes.erasure.select import read_selector


def forget(
    services: Services,
    recall: Graph,
    owner: Owner,
    *,
    ids: object = None,
    session_id: object = None,
    before: object = None,
    where: object = None,
    categories: object = None,
    timezone: object = None,
    dry_run: object = False,
) -> Erasure:
    """Erase the sources and notes that the selectors name, and all that rests on them.

    A failure to rebuild the reranker is a warning, since the erasure is committed by then.
    """
    zone = services.zone(timezone)
    selector = read_selector(ids, session_id, before, where, zone, services.settings, categories)
    if read_flag(dry_run, "dry_run"):
        return preview(services, owner, selector)
    erasure = erase(services, owner, selector)
    try:
        rebuild(services, recall, owner)
    except MemoristError as error:
        message = f"It is forgotten. The next feedback or forget rebuilds the reranker. {error}"
        warnings.warn(message, RuntimeWarning, stacklevel=2)
    return erasure
