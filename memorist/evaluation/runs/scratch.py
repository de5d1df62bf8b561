"""A throwaway memory, and the steps of an evaluation in terms of its public calls."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.outputs import ChatGeneration, LLMResult
from pydantic import SecretStr

from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Receipt
from memorist.domain.settings import AGENT_NAMES, AgentName, Settings
from memorist.evaluation.datasets.common import BenchmarkQuestion, Session
from memorist.evaluation.runs.vectors import SharedVectors
from memorist.memory import Memory, services_of
from memorist.stores.ledger.database import temporary_schema
from memorist.stores.opening import ledger_url
from memorist.workflows.tune.metrics import ranked_sources

USER = "evaluation"
_NOTE_WRITERS: tuple[AgentName, ...] = ("extractor", "router", "linker", "evolver")


class UsageWatch(BaseCallbackHandler):
    """Notices a reply that reports no tokens, for which `Chat` estimates them."""

    estimated = False

    def on_llm_end(self, response: LLMResult, **kwargs: Any) -> None:
        reply = response.generations[0][0]
        usage = isinstance(reply, ChatGeneration) and getattr(reply.message, "usage_metadata", None)
        if not (usage and usage.get("input_tokens")):
            self.estimated = True


def check_servers(settings: Settings) -> None:
    """Raise `InvalidInputError` unless the settings name both PostgreSQL and a Chroma server."""
    url = settings.database_url and settings.database_url.get_secret_value()
    if not (url and url.startswith("postgres") and settings.chroma_url):
        raise InvalidInputError(
            "Name the servers: set MEMORIST_DATABASE_URL (PostgreSQL) and MEMORIST_CHROMA_URL."
        )


@contextmanager
def scratch_memory(
    settings: Settings,
    vectors: SharedVectors | None = None,
    *,
    on_servers: bool = False,
    callbacks: Sequence[Any] = (),
) -> Iterator[Memory]:
    """Open an empty store that is deleted afterwards, wherever the settings keep the real one.

    It is in a temporary folder, or with `on_servers` on the servers that the settings name.
    """
    if on_servers:
        with temporary_schema(ledger_url(settings, None)) as url:
            own = {"database_url": SecretStr(url.render_as_string(hide_password=False))}
            with Memory(
                embedder=vectors,
                callbacks=list(callbacks),
                settings=settings.model_copy(update=own),
            ) as memory:
                try:
                    yield memory
                finally:
                    services_of(memory).store.wipe_index()
        return
    local = settings.model_copy(update={"database_url": None, "chroma_url": None})
    with (
        tempfile.TemporaryDirectory(prefix="memorist-eval-", ignore_cleanup_errors=True) as folder,
        Memory(folder, embedder=vectors, callbacks=list(callbacks), settings=local) as memory,
    ):
        yield memory


def without_models(settings: Settings) -> Settings:
    # Each agent is named, as an empty mapping would be filled in from the environment.
    return settings.model_copy(update={"model": None, "agent_models": dict.fromkeys(AGENT_NAMES)})


def without_notes(settings: Settings) -> Settings:
    silenced = {**settings.agent_models, **dict.fromkeys(_NOTE_WRITERS)}
    return settings.model_copy(update={"agent_models": silenced})


def with_agent_model(settings: Settings, agent: str, model: object) -> Settings:
    return settings.model_copy(update={"agent_models": {**settings.agent_models, agent: model}})


def model_names(settings: Settings) -> dict[str, str]:
    """The model of each agent that has one."""
    chosen = {agent: settings.agent_models.get(agent, settings.model) for agent in AGENT_NAMES}
    return {
        agent: model if isinstance(model, str) else type(model).__name__
        for agent, model in chosen.items()
        if model is not None
    }


def remember_session(memory: Memory, session: Session) -> Receipt:
    messages: list[dict[str, Any]] = [
        {"id": turn.id, "role": turn.role, "name": turn.speaker, "content": turn.text}
        | ({"at": turn.at} if turn.at else {})
        for turn in session.turns
    ]
    return memory.remember(messages, user_id=USER, session_id=session.id, at=session.at)


def recall_sources(memory: Memory, question: BenchmarkQuestion, depth: int) -> list[str]:
    """The first `depth` distinct source ids. Hits can share a source, so it may take more hits."""
    k = depth
    while True:
        hits = memory.recall(question.text, user_id=USER, k=k, as_of=question.asked_at)
        sources = ranked_sources(hits)
        if len(sources) >= depth or len(hits) < k or k >= 8 * depth:
            return sources[:depth]
        k *= 2
