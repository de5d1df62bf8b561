"""Reading a user's profile, and pinning to it."""

from collections.abc import Mapping
from typing import Any

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.results import Profile
from memorist.operations import read
from memorist.retrieval.filters import LATEST
from memorist.retrieval.hits import completed
from memorist.retrieval.profile.block import build_profile
from memorist.retrieval.profile.data import fill_schema
from memorist.retrieval.profile.statements import Statements
from memorist.services import Services
from memorist.stores.ledger import pins
from memorist.workflows.recall.conversation import open_search_scope


def read_profile(services: Services, arguments: Mapping[str, Any]) -> Profile:
    """Build the profile that a search with those arguments would see."""
    user_id, classifier = services.owner(arguments).user_id, services.classifier
    with open_search_scope(services, arguments) as (view, scope):
        statements, budget = Statements.of(view, classifier), services.settings.profile_tokens
        block = build_profile(view, scope, statements, user_id, services.languages, budget=budget)
        settings, profile = services.settings, block.result()
        profile.hits = completed(view, services.owner(arguments), profile.hits)
        if not (schema := settings.profile_schema):
            return profile
        filled = fill_schema(view, scope, schema, settings.profile_fields, services.profile_model)
        return profile.model_copy(update=filled)


def set_pin(services: Services, owner: Owner, id: object, pinned: bool) -> None:
    """Put a source or note into the profile, or keep it out."""
    given = checks.read_id(id, "id", services.settings)
    while True:
        with services.store.read(owner) as view:
            found, cache = read.get(view, given, LATEST), view.cache
            merged = cache.aliases(found.id, LATEST)
        with services.store.write(owner, create=False) as ledger:
            # A forget in between must not be followed by a row with the forgotten id.
            if cache.follows(ledger.scope):
                pins.drop(ledger, merged)
                pins.save(ledger, {found.id: pinned})
                return
