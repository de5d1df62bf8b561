"""`Memory`: one thin method for each workflow or ledger call.

Workflows that a chat turn does not need are imported when first called, for a quick start.
"""

import asyncio
import os
from collections.abc import (
    AsyncIterator,
    Callable,
    Generator,
    Iterable,
    Iterator,
    Mapping,
    Sequence,
)
from typing import IO, Any, Self, TypedDict, Unpack

from langchain_core.callbacks import BaseCallbackHandler

from memorist.domain import checks
from memorist.domain.erasure import Erasure
from memorist.domain.errors import InvalidInputError
from memorist.domain.notes import Link, Note
from memorist.domain.results import (
    Answer,
    Context,
    Hit,
    Pending,
    PolicyVersion,
    Receipt,
    Recommendation,
)
from memorist.domain.settings import Settings, load_settings
from memorist.domain.sources import Source
from memorist.domain.times import TimeLike, ZoneLike
from memorist.domain.tuning import DEFAULT_ROUNDS, Round, TuningReport
from memorist.operations import read
from memorist.operations.policy import given_questions, whose_policy
from memorist.retrieval.reindex import Progress, reindex_store
from memorist.runtime.runner import Runner, async_twin
from memorist.services import Redact, Services
from memorist.stores.ledger import policies
from memorist.workflows.answer.stream import Event, in_a_thread, stream_events
from memorist.workflows.graphs import Graphs
from memorist.workflows.recall.conversation import gather_context, recall_hits

PathLike = str | os.PathLike[str]
ItemId = str | int
Messages = str | Mapping[str, Any] | Iterable[Any]


class SearchOptions(TypedDict, total=False):
    """What narrows a search. Bounds are inclusive; `where` is equality on metadata."""

    namespace: str | None
    as_of: TimeLike | None
    kinds: str | Sequence[str] | None
    session_id: str | None
    since: TimeLike | None
    until: TimeLike | None
    where: Mapping[str, Any] | None
    timezone: ZoneLike | None


class AnswerOptions(SearchOptions, total=False):
    history: Messages
    learn: bool
    k: int | None


class Memory:
    """Long-term memory for many users, in one folder. Safe to share between threads.

    `model` is a name on an OpenAI-compatible endpoint, or a LangChain chat model. With none,
    everything is stored and searchable, and nothing leaves the machine.
    """

    def __init__(
        self,
        path: PathLike | None = None,
        *,
        model: object = None,
        base_url: str | None = None,
        api_key: str | None = None,
        embedder: object = None,
        database_url: str | None = None,
        chroma_url: str | None = None,
        redact: Redact | None = None,
        callbacks: Sequence[Any] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        if redact is not None and not callable(redact):
            raise InvalidInputError("redact must be a function from a Source to a Source or None.")
        handlers = callbacks if isinstance(callbacks, list | tuple) else [None]
        if callbacks is not None and not all(isinstance(h, BaseCallbackHandler) for h in handlers):
            raise InvalidInputError("callbacks must be a list of LangChain callback handlers.")
        loaded = load_settings(
            settings,
            path=path,
            model=model if isinstance(model, str) else None,
            base_url=base_url,
            api_key=api_key,
            database_url=database_url,
            chroma_url=chroma_url,
        )
        self._runner = Runner(
            Services(
                loaded, embedder=embedder, model=model, redact=redact, callbacks=callbacks or ()
            )
        )

    @property
    def graphs(self) -> Graphs:
        """The compiled graphs that these methods run, bound to this store."""
        return self._runner.graphs

    @property
    def _services(self) -> Services:
        return self._runner.services()

    def remember(
        self,
        messages: Messages,
        *,
        user_id: str,
        session_id: str | None = None,
        at: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store chat messages, skipping resent history, and distil notes from them."""
        given = {"messages": messages, "session_id": session_id, "at": at, "timezone": timezone}
        return self._runner.write(given | {"user_id": user_id, "namespace": namespace}, wait=wait)

    def add_facts(
        self,
        texts: str | Iterable[str],
        *,
        user_id: str,
        at: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store ready-made statements. They become notes even with no model."""
        given = {"facts": texts, "at": at, "timezone": timezone}
        return self._runner.write(given | {"user_id": user_id, "namespace": namespace}, wait=wait)

    def add_records(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        user_id: str,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store dicts in the source schema. Those of kind "message" or "fact" are distilled."""
        given = {"records": records, "timezone": timezone}
        return self._runner.write(given | {"user_id": user_id, "namespace": namespace}, wait=wait)

    def import_files(
        self,
        paths: PathLike | Iterable[PathLike],
        *,
        user_id: str | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        date_order: str | None = None,
        me: str | None = None,
        wait: bool = True,
        progress: Callable[[str, int], None] | None = None,
    ) -> Receipt:
        """Import files, and none twice. Only a file that names its users needs no `user_id`."""
        from memorist.operations import import_files as importing

        return importing.import_files(
            self._runner,
            paths,
            user_id=user_id,
            namespace=namespace,
            timezone=timezone,
            date_order=date_order,
            me=me,
            wait=wait,
            progress=progress,
        )

    def recall(
        self, query: str, *, user_id: str, k: int = 10, **filters: Unpack[SearchOptions]
    ) -> list[Hit]:
        """The best sources and notes for a query. It never calls a model."""
        with self._runner.call():
            given = _known(filters) | {"query": query, "user_id": user_id, "k": k}
            return recall_hits(self.graphs.recall, given)

    def context(
        self,
        query: str,
        *,
        user_id: str,
        max_tokens: int = 1500,
        history: Messages = (),
        exclude_session: str | None = None,
        k: int | None = None,
        **filters: Unpack[SearchOptions],
    ) -> Context:
        """Dated evidence for a prompt, within `max_tokens`. It never calls a model."""
        with self._runner.call() as services:
            given = _known(filters) | {"user_id": user_id, "exclude_session": exclude_session}
            recall = self.graphs.recall
            return gather_context(services, recall, query, history, max_tokens, given | {"k": k})

    def answer(
        self,
        question: str,
        *,
        user_id: str,
        history: Messages = (),
        learn: bool = True,
        k: int | None = None,
        **filters: Unpack[SearchOptions],
    ) -> Answer:
        """A reply with citations, or an abstention. With no model, the best evidence verbatim."""
        with self._runner.call():
            given = _answer_input(question, user_id, history, learn, k, **filters)
            return Answer.model_validate(self.graphs.answer.invoke(given)["answer"])

    def stream_answer(
        self, question: str, *, user_id: str, **options: Unpack[AnswerOptions]
    ) -> Generator[Event, None, None]:
        """`answer` as pieces of text, perhaps a `Reset`, and last the `Answer`."""

        def stream_graph(**how: Any) -> Iterator[Any]:
            with self._runner.call():
                given = _answer_input(question, user_id, **options)
                yield from self.graphs.answer.stream(given, **how)

        return stream_events(stream_graph)

    def astream_answer(
        self, question: str, *, user_id: str, **options: Unpack[AnswerOptions]
    ) -> AsyncIterator[Event]:
        return in_a_thread(self.stream_answer(question, user_id=user_id, **options))

    def notes(
        self,
        *,
        user_id: str,
        as_of: TimeLike | None = None,
        limit: int | None = None,
        after: str | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Note]:
        """The current notes, oldest first. `after` is the last id of the page before."""
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            page = checks.read_page(limit, after, services.settings)
            return read.list_notes(view, services.horizon(as_of, timezone), *page)

    def sources(
        self,
        *,
        user_id: str,
        session_id: str | None = None,
        as_of: TimeLike | None = None,
        limit: int | None = None,
        after: str | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Source]:
        """What was stored, verbatim and in order."""
        with self._runner.call() as services, services.rows(user_id, namespace) as ledger:
            session = checks.read_optional_id(session_id, "session_id", services.settings)
            page = checks.read_page(limit, after, services.settings)
            return read.list_sources(ledger, session, services.horizon(as_of, timezone), *page)

    def users(self, *, limit: int | None = None, after: str | None = None) -> list[str]:
        """The ids of the users who have anything stored, sorted."""
        with self._runner.call() as services:
            page = checks.read_page(limit, after, services.settings)
            return read.list_users(services.store, *page)

    def get(
        self,
        id: str,
        *,
        user_id: str,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Source | Note:
        """One of this user's sources or notes. Raises `NotFoundError` for any other id."""
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            id = checks.read_id(id, "id", services.settings)
            return read.get(view, id, services.horizon(as_of, timezone))

    def history(
        self,
        note_id: str,
        *,
        user_id: str,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Note]:
        """A note's versions, with those of the notes it replaced or was replaced by."""
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            note_id = checks.read_id(note_id, "note_id", services.settings)
            return read.history(view, note_id, services.horizon(as_of, timezone))

    def links(
        self,
        note_id: str,
        *,
        user_id: str,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Link]:
        """The links into and out of a note."""
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            note_id = checks.read_id(note_id, "note_id", services.settings)
            return read.links(view, note_id, services.horizon(as_of, timezone))

    def pending(self, *, user_id: str, namespace: str | None = None) -> list[Pending]:
        """What is stored and searchable, but not yet distilled."""
        with self._runner.call() as services, services.rows(user_id, namespace) as ledger:
            return read.pending(ledger)

    def correct(
        self,
        note_id: str,
        text: str,
        *,
        user_id: str,
        at: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Note:
        """Give a note a new text, which no model overrules. Its old sources count as superseded."""
        from memorist.operations import correct as correcting

        with self._runner.call() as services:
            owner = checks.read_owner(user_id, namespace, services.settings)
            return correcting.correct(services, owner, note_id, text, at=at, timezone=timezone)

    def forget(
        self,
        ids: str | Iterable[str] | None = None,
        *,
        user_id: str,
        session_id: str | None = None,
        before: TimeLike | None = None,
        where: Mapping[str, Any] | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Erasure:
        """Erase what the selectors name, and all that was made from it. It needs no model."""
        from memorist.writes.erasure import forget as forgetting

        with self._runner.call() as services:
            return forgetting.forget(
                services,
                checks.read_owner(user_id, namespace, services.settings),
                ids=ids,
                session_id=session_id,
                before=before,
                where=where,
                timezone=timezone,
            )

    def forget_user(self, user_id: str) -> Erasure:
        """Erase everything of a user, in every namespace."""
        from memorist.writes.erasure import forget as forgetting

        with self._runner.call() as services:
            return forgetting.forget_user(services, user_id)

    def export(self, file: PathLike | IO[str] | IO[bytes], *, user_id: str | None = None) -> int:
        """Write one user's memory, or everyone's, as JSON Lines. Returns the number of rows."""
        from memorist.operations.export import write

        with self._runner.call() as services:
            return write.export(services, file, user_id)

    def restore(self, file: PathLike | IO[str] | IO[bytes]) -> Receipt:
        """Add what `export` wrote. Doing it twice stores nothing twice."""
        from memorist.operations.export import restore as restoring

        with self._runner.call() as services:
            return restoring.restore(services, file)

    def consolidate(
        self,
        *,
        user_id: str | None = None,
        at: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Receipt:
        """Merge, decay and reinforce one user's notes, or everyone's. It deletes no source."""
        return self._runner.consolidate(user_id, namespace, at, timezone)

    def feedback(
        self,
        query: str,
        *,
        user_id: str,
        useful: Iterable[str] = (),
        useless: Iterable[str] = (),
        namespace: str | None = None,
    ) -> None:
        """Teach this user's reranker which hits, by id, helped with a query."""
        from memorist.workflows.recall import feedback as learning

        with self._runner.call() as services:
            owner = checks.read_owner(user_id, namespace, services.settings)
            learning.feedback(services, self.graphs.recall, owner, query, useful, useless)

    def reset_reranker(self, *, user_id: str, namespace: str | None = None) -> None:
        """Undo all that this user's reranker has learnt."""
        from memorist.workflows.recall import feedback as learning

        with self._runner.call() as services:
            learning.reset(services, checks.read_owner(user_id, namespace, services.settings))

    def add_items(self, items: Iterable[Mapping[str, Any]], *, wait: bool = True) -> Receipt:
        """Add to the catalogue that all users share. A known id replaces its item."""
        from memorist.operations import items as stocking

        with self._runner.call() as services:
            checks.read_flag(wait, "wait")
            return stocking.add_items(services, items)

    def remove_items(self, ids: ItemId | Iterable[ItemId], *, wait: bool = True) -> Receipt:
        """Stop recommending those items. Users' interactions with them stay."""
        from memorist.operations import items as stocking

        with self._runner.call() as services:
            checks.read_flag(wait, "wait")
            return stocking.remove_items(services, ids)

    def observe(
        self,
        interactions: Iterable[Mapping[str, Any]],
        *,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store what users did with items. It calls no model: `recommend` distils the latest."""
        from memorist.operations import items as observing

        with self._runner.call() as services:
            checks.read_flag(wait, "wait")
            return observing.observe(services, interactions, namespace, timezone)

    def recommend(
        self,
        candidates: Iterable[ItemId] | None = None,
        *,
        user_id: str,
        instruction: str | None = None,
        k: int | None = None,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Recommendation]:
        """Items with reasons, best first. With no `k`: all candidates, or 10 of the catalogue."""
        with self._runner.call():
            asked = {"candidates": candidates, "instruction": instruction, "k": k, "as_of": as_of}
            given = asked | {"user_id": user_id, "namespace": namespace, "timezone": timezone}
            found = self.graphs.recommend.invoke(given)["recommendations"]
            return list(map(Recommendation.model_validate, found))

    def tune(
        self,
        questions: PathLike | Iterable[Mapping[str, Any]] | None = None,
        *,
        user_id: str | None = None,
        namespace: str | None = None,
        rounds: int = DEFAULT_ROUNDS,
        max_calls: int = 200,
        progress: Callable[[Round], None] | None = None,
    ) -> TuningReport:
        """Search for a better policy for a user, or for all. It is kept only on a held-out win."""
        from memorist.workflows.tune.graph import tune

        with self._runner.call() as services:
            owner = whose_policy(services, user_id, namespace)
            return tune(
                services,
                self.graphs.tune,
                given_questions(services, questions, owner),
                owner,
                max_calls=checks.read_count(max_calls, "max_calls", least=0),
                rounds=checks.read_count(rounds, "rounds"),
                progress=progress,
            )

    def policy(self, *, user_id: str | None = None, namespace: str | None = None) -> dict[str, Any]:
        """The retrieval policy in force. Its fields are data, and may change between releases."""
        with self._runner.call() as services:
            return services.policy(whose_policy(services, user_id, namespace)).model_dump(
                mode="json"
            )

    def policy_history(
        self, *, user_id: str | None = None, namespace: str | None = None
    ) -> list[PolicyVersion]:
        """The versions of a user's own policy, or of the global one, oldest first."""
        with self._runner.call() as services:
            return policies.history(services.store, whose_policy(services, user_id, namespace))

    def rollback_policy(
        self, to: int | None = None, *, user_id: str | None = None, namespace: str | None = None
    ) -> PolicyVersion:
        """Put an earlier version in force, by default the one before. Version 0 is untuned."""
        with self._runner.call() as services:
            number = None if to is None else checks.read_count(to, "to", least=0)
            return policies.rollback(
                services.store, whose_policy(services, user_id, namespace), number
            )

    def flush(self, *, parked: bool = False) -> Receipt:
        """Distil all pending work now, `parked` work too if asked, and erase forgotten bytes."""
        return self._runner.flush(parked)

    def close(self) -> None:
        """Release the store. Pending work stays in the ledger."""
        self._runner.close()

    @staticmethod
    def reindex(
        path: PathLike | None = None,
        *,
        embedder: object = None,
        settings: Settings | Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Rebuild a store's vectors and indexes. Returns how many sources and notes it read."""
        return reindex_store(load_settings(settings, path=path), embedder, progress)

    aremember = async_twin(remember)
    aadd_facts = async_twin(add_facts)
    aadd_records = async_twin(add_records)
    aimport_files = async_twin(import_files)
    arecall = async_twin(recall)
    acontext = async_twin(context)
    aanswer = async_twin(answer)
    anotes = async_twin(notes)
    asources = async_twin(sources)
    ausers = async_twin(users)
    aget = async_twin(get)
    ahistory = async_twin(history)
    alinks = async_twin(links)
    apending = async_twin(pending)
    acorrect = async_twin(correct)
    aforget = async_twin(forget)
    aforget_user = async_twin(forget_user)
    aexport = async_twin(export)
    arestore = async_twin(restore)
    aconsolidate = async_twin(consolidate)
    afeedback = async_twin(feedback)
    areset_reranker = async_twin(reset_reranker)
    aadd_items = async_twin(add_items)
    aremove_items = async_twin(remove_items)
    aobserve = async_twin(observe)
    arecommend = async_twin(recommend)
    atune = async_twin(tune)
    apolicy = async_twin(policy)
    apolicy_history = async_twin(policy_history)
    arollback_policy = async_twin(rollback_policy)
    aflush = async_twin(flush)
    aclose = async_twin(close)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await asyncio.to_thread(self.close)


def _answer_input(
    question: str,
    user_id: str,
    history: Messages = (),
    learn: bool = True,
    k: int | None = None,
    **filters: Any,
) -> dict[str, Any]:
    given = {"question": question, "user_id": user_id, "history": history, "k": k}
    return _known(filters) | given | {"dry_run": not learn}


def runner_of(memory: Memory) -> Runner:
    """Return a `Memory`'s runner, for the package's own servers, commands and benchmarks.

    It is a function so that it stays out of the public API.
    """
    return memory._runner  # noqa: SLF001


def services_of(memory: Memory) -> Services:
    """Return a `Memory`'s store, settings and models. Raises `StoreError` once it is closed."""
    return memory._services  # noqa: SLF001


def _known(filters: Mapping[str, Any]) -> dict[str, Any]:
    if unknown := set(filters) - set(SearchOptions.__annotations__):
        raise InvalidInputError(
            f"There is no filter {min(unknown)!r}. Use {', '.join(SearchOptions.__annotations__)}."
        )
    return dict(filters)
