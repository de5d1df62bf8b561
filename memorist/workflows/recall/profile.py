"""The profile that goes with a search: the user's own, and the shared instructions that count."""

from collections.abc import Sequence
from typing import NamedTuple

from memorist.domain.errors import EmbedderDownError
from memorist.domain.notes import Quote
from memorist.domain.results import Hit
from memorist.retrieval.profile.block import build_profile, profile_text, shared_instructions
from memorist.retrieval.profile.classifier import Classifier
from memorist.retrieval.profile.statements import Statements
from memorist.services import Services
from memorist.stores.ledger.unembedded import vector_size
from memorist.stores.view import View
from memorist.text.split import estimate_tokens
from memorist.workflows.recall.conversation import open_search_scope
from memorist.workflows.recall.memories import Searched


class SearchProfile(NamedTuple):
    lines: list[tuple[str, str, Hit]]
    """Each line with its heading before it, and its hit, which is prefixed."""
    hits: list[Hit]
    """Those hits, each once. The user's own come first, in the order they were said."""
    quotes: list[Quote]
    """The passages of the user's own memory that it shows."""


def classifier_or_none(services: Services) -> Classifier | None:
    """None if the embedder is down before its classifier has been fitted."""
    try:
        return services.classifier
    except EmbedderDownError:
        return None


def statements_of(view: View, classifier: Classifier | None) -> Statements:
    """The user's statements, of which there are none without a classifier."""
    if classifier:
        return Statements.of(view, classifier)
    return Statements(Classifier.blank(vector_size(view.ledger.connection)))


def profile_for(
    services: Services, memories: Sequence[Searched], budget: int, limit: int | None = None
) -> SearchProfile:
    """Build it within `budget` and `limit`, as `build_profile` does."""
    lines, hits, quotes, classifier = [], [], [], classifier_or_none(services)
    for memory in (one for one in memories if not one.shared or one.shared.instructs):
        with open_search_scope(services, memory.arguments) as (view, scope):
            whose = statements_of(view, classifier), memory.owner.user_id, services.languages
            block = build_profile(view, scope, *whose, budget=budget, limit=limit)
        if not memory.shared:
            lines, hits, quotes = list(block.lines), block.result().hits, block.quotes
            continue
        for heading, text, hit in shared_instructions(block, memory.shared.name):
            line = heading, text, memory.prefixed(hit.model_copy(deep=True))
            if limit is None or estimate_tokens(profile_text([*lines, line])) <= limit:
                lines.append(line)
                hits.append(line[2])
    return SearchProfile(lines, list({hit.id: hit for hit in hits}.values()), quotes)
