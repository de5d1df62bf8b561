"""What nodes work with. It stays out of graph state, which is plain JSON."""

import copy
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import tzinfo
from functools import cached_property
from typing import Any

from pydantic import BaseModel

from memorist.agents.client.chat import Chat
from memorist.domain.arrays import Vectors
from memorist.domain.checks import Owner, read_owner
from memorist.domain.errors import EmbedderDownError, InvalidInputError
from memorist.domain.policy import Policy, read_policy
from memorist.domain.results import Pending
from memorist.domain.settings import AGENT_NAMES, Settings
from memorist.domain.sources import Source
from memorist.domain.times import NEVER, micros, read_optional_time, read_zone
from memorist.prompts import load_prompts
from memorist.retrieval.profile.classifier import Classifier, classifier_for
from memorist.retrieval.reindex import check_embedder, claim_embedder, settle_languages
from memorist.stores.embedder import Embedder
from memorist.stores.indexes.passages import Passage, embedded_texts
from memorist.stores.ledger import policies, unembedded
from memorist.stores.ledger.ledger import Ledger
from memorist.stores.opening import open_store, release_store
from memorist.stores.view import View
from memorist.text.dates import known_language
from memorist.text.terms import purge_stems

Redact = Callable[[Source], Source | None]


class Services:
    """`embedder` and `model` are for objects; names come from the settings."""

    def __init__(
        self,
        settings: Settings,
        *,
        embedder: object = None,
        model: object = None,
        redact: Redact | None = None,
        callbacks: Sequence[Any] = (),
        profile_model: type[BaseModel] | None = None,
    ) -> None:
        if unknown := [code for code in settings.languages if not known_language(code)]:
            raise InvalidInputError(
                f"Unknown language {unknown[0]!r}. Give two-letter codes, such as 'en' or 'de'."
            )
        self.settings, self.redact = settings, redact
        self.profile_model = profile_model
        self.prompts = load_prompts(settings.prompts_dir)
        self.embedder = Embedder(settings.embedder if embedder is None else embedder, settings)
        self.chats = _chats(settings.model if model is None else model, settings, callbacks)
        self._policy = read_policy(settings.policy)
        self._trial_policy: Policy | None = None
        self.store = open_store(settings)
        self.store.purges |= {purge_stems, policies.drop_caches}
        self._embedder_matches = False
        try:
            # One that is down is checked before its first vector is used.
            with suppress(EmbedderDownError):
                self._embedder_matches = check_embedder(self.store, self.embedder)
            self.languages = settle_languages(self.store, self.embedder, settings)
        except BaseException:
            release_store(self.store)
            raise

    def owner(self, state: Mapping[str, Any]) -> Owner:
        return read_owner(state.get("user_id"), state.get("namespace"), self.settings)

    def zone(self, name: object = None) -> tzinfo:
        return read_zone(self.settings.timezone if name is None else name)

    def horizon(self, as_of: object, timezone: object) -> int:
        """The last moment that a read may see."""
        moment = read_optional_time(as_of, self.zone(timezone), "as_of", end_of_day=True)
        return NEVER - 1 if moment is None else micros(moment)

    def view(self, user_id: object, namespace: object) -> AbstractContextManager[View]:
        return self.store.read(read_owner(user_id, namespace, self.settings))

    def rows(self, user_id: object, namespace: object) -> AbstractContextManager[Ledger]:
        return self.store.rows(read_owner(user_id, namespace, self.settings))

    def policy(self, owner: Owner | None) -> Policy:
        """Return the user's policy in force, or for None the global one."""
        return self._trial_policy or policies.current(
            self.store, owner, self._policy, self.settings.policy
        )

    def with_trial_policy(self, policy: Policy) -> "Services":
        """Return a copy whose searches use that policy, and neither use nor train a reranker.

        It shares this one's store, so it is not to be closed.
        """
        trial: Services = copy.copy(self)
        trial._trial_policy = policy
        return trial

    @property
    def on_trial(self) -> bool:
        """Whether this is a copy from `with_trial_policy`."""
        return self._trial_policy is not None

    @property
    def labels_notes(self) -> bool:
        """Whether there are categories or profile fields, and a model to assign them."""
        return bool(self.settings.labels_hash) and "labeller" in self.chats

    def can_do(self, item: Pending) -> bool:
        """Stated facts become notes with no model; other work needs its agent."""
        agent = {"extract": "extractor", "link": "linker", "label": "labeller"}.get(item.stage)
        return item.state != "parked" and (agent is None or agent in self.chats)

    @cached_property
    def classifier(self) -> Classifier:
        """What labels sentences and turns, for this embedder."""
        with suppress(EmbedderDownError):
            self._check_embedder()
        return classifier_for(self.embedder, self.store.database)

    def query_vector(self, text: str) -> Vectors:
        self._check_embedder()
        return self.embedder.query(text)

    def _check_embedder(self) -> None:
        if self._embedder_matches:
            return
        self._embedder_matches = check_embedder(self.store, self.embedder)
        with self.store.database.read() as connection:
            has_zeros = bool(unembedded.marked_scopes(connection))
        if has_zeros:
            # They get the width of the embedder's vectors.
            self.bind_embedder()

    def vectors(self, texts: Sequence[str]) -> Vectors:
        """The first vectors made for a store bind it to this embedder."""
        if texts:
            self._check_embedder()
        vectors = self.embedder.documents(texts)
        if texts:
            self.bind_embedder()
        return vectors

    def bind_embedder(self) -> None:
        if not self._embedder_matches:
            claim_embedder(self.store, self.embedder)
            self._embedder_matches = True

    def passage_vectors(self, passages: Sequence[Passage]) -> Vectors:
        return self.vectors(embedded_texts(passages))

    def close(self) -> None:
        release_store(self.store)


def _chats(model: object, settings: Settings, callbacks: Sequence[Any]) -> dict[str, Chat]:
    """Agents that share a model share what has been learnt of its server."""
    # Pictures are sent only to a model that was named for them.
    defaults = dict.fromkeys(AGENT_NAMES, model) | {"describer": settings.vision_model}
    chosen = defaults | settings.agent_models
    distinct = {id(given): given for given in chosen.values() if given is not None}
    chats = {key: Chat(given, settings, callbacks) for key, given in distinct.items()}
    return {agent: chats[id(given)] for agent, given in chosen.items() if given is not None}
