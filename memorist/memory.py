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
from pydantic import BaseModel

from memorist.domain import checks
from memorist.domain.erasure import Erasure
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.sharing import AlsoRead
from memorist.domain.notes import Link, Note
from memorist.domain.profile_schema import model_of
from memorist.domain.results import (
    Answer,
    Context,
    Hit,
    Pending,
    PolicyVersion,
    Profile,
    Receipt,
    Recommendation,
    Redistillation,
    UsageReport,
)
from memorist.domain.settings import Settings, load_settings
from memorist.domain.sources import Source
from memorist.domain.times import TimeLike, ZoneLike
from memorist.domain.tuning import DEFAULT_ROUNDS, Round, TuningReport
from memorist.operations import read
from memorist.operations.context import exclude_shown, gather_context
from memorist.operations.policy import given_questions, whose_policy
from memorist.operations.profile import read_profile, set_pin
from memorist.retrieval.filters import read_filters
from memorist.retrieval.reindex import Progress, reindex_store
from memorist.runtime.runner import Runner, async_twin
from memorist.services import Redact, Services
from memorist.stores.ledger import policies
from memorist.workflows.answer.stream import Event, in_a_thread, stream_events
from memorist.workflows.graphs import Graphs
from memorist.workflows.recall.conversation import recall_hits

PathLike = str | os.PathLike[str]
ItemId = str | int
Messages = str | Mapping[str, Any] | Iterable[Any]


class SearchOptions(TypedDict, total=False):
    """What narrows a search. Bounds are inclusive."""

    namespace: str | None
    """Which of the user's separate memories to search."""
    as_of: TimeLike | None
    """Search the memory as it stood then. A bare date means the end of that day."""
    kinds: str | Sequence[str] | None
    """Only sources and notes of those kinds, such as "message" or "fact"."""
    categories: str | Sequence[str] | None
    """Only notes in those of the app's categories."""
    session_id: str | None
    """Only what stems from that session."""
    since: TimeLike | None
    """The earliest time. Records with no time are left out."""
    until: TimeLike | None
    """The latest time. Records with no time are left out."""
    where: Mapping[str, Any] | None
    """Conditions on metadata, all of which must hold: `{"tag": "a", "prio": {"$gte": 2}}`."""
    also_read: AlsoRead | None
    """Further memories to read, as `[{"user_id": "team"}, {"namespace": "alpha"}]`. With
    `"instructions": True`, one's standing instructions are to be followed."""
    timezone: ZoneLike | None
    """The zone of times that have none."""


class AnswerOptions(SearchOptions, total=False):
    """The keywords of `Memory.answer`, for the calls that stream it."""

    history: Messages
    learn: bool
    k: int | None


class Memory:
    """Long-term memory for many users, in one folder or on servers. Safe to share between threads.

    A *source* is something stored verbatim, such as a chat message. A *note* is a fact or summary
    distilled from sources. Close the memory, or use it in `with` or `async with`. Calls have async
    twins: `aremember`, `arecall` and so on.

    Arguments that many calls take:
        user_id: Whose memory. A call sees no other, unless `also_read` names it.
        namespace: One of several separate memories of that user. By default, their main one.
        as_of: Read the memory as it stood then. A bare date means the end of that day.
        timezone: The zone of times that have none. By default, the `timezone` setting. A time is a
            `datetime`, a `date` or ISO text.
        wait: Whether to distil before returning. If false, that is left to the background thread, a
            worker or `flush`. Sources are on disk and searchable either way, though a long one may
            for a moment be found by keyword alone.

    Errors that any call may raise, besides those that it lists:
        InvalidInputError: An argument is malformed or past a limit.
        StoreError: The store cannot be read or written, or this memory is closed.
        EmbedderError: The call needed vectors, and the embedder failed.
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
        instructions: str | None = None,
        categories: Mapping[str, str] | None = None,
        profile_schema: type[BaseModel] | Mapping[str, Any] | None = None,
        redact: Redact | None = None,
        callbacks: Sequence[Any] | None = None,
        settings: Settings | Mapping[str, Any] | None = None,
    ) -> None:
        """Open a store, creating it if there is none.

        Args:
            path: The store's folder. By default, `memorist/memory` in the user's data folder.
            model: A name on an OpenAI-compatible endpoint, or a LangChain chat model. With none,
                everything is stored and searchable, but messages are not distilled.
            base_url: The model's endpoint. By default, OpenAI's.
            api_key: The endpoint's key. By default, `OPENAI_API_KEY`.
            embedder: A sentence-transformers name or folder, or a LangChain `Embeddings`.
            database_url: A database to keep the ledger in, in place of the folder's file.
            chroma_url: A Chroma server to keep the index on, in place of the folder's files.
            instructions: What to note and how, in plain words. Sources are kept whatever it says.
            categories: The app's own labels for notes: each name, with what belongs under it.
            profile_schema: A Pydantic model or a JSON Schema, which `profile().data` fills. Each
                field needs a default.
            redact: Maps each `Source` to a `Source`, or to None to drop it, before it is embedded,
                stored or sent anywhere.
            callbacks: LangChain handlers, which see every model call.
            settings: A `Settings`, or a dict of its fields. The arguments above win over it, and it
                wins over `MEMORIST_*` variables.

        Raises:
            InvalidInputError: An argument or setting cannot be used.
            StoreError: The store cannot be opened, as when its folder is not writable.
            EmbedderError: The store was built with another embedder.
        """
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
            instructions=instructions,
            categories=categories,
            profile_schema=profile_schema,
        )
        if profile_schema is None and isinstance(settings, Mapping):
            profile_schema = settings.get("profile_schema")
        self._runner = Runner(
            Services(
                loaded,
                embedder=embedder,
                model=model,
                redact=redact,
                callbacks=callbacks or (),
                profile_model=model_of(profile_schema),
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
        metadata: Mapping[str, Any] | None = None,
        expires_at: TimeLike | None = None,
        also_read: AlsoRead | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
        last_turn: bool = False,
    ) -> Receipt:
        """Store chat messages, skipping resent history, and distil notes from them.

        Args:
            messages: A string, OpenAI-style dicts or LangChain messages. A dict may also carry
                `id`, `name`, `at` and `metadata`. A known id with new content is an edit. System
                prompts and tool output are left out.
            session_id: The conversation that they belong to.
            at: When they were said, for those with no time of their own. By default, now.
            metadata: JSON values for every message, which `where` can match. Its own win.
            expires_at: When they leave current reads. A bare date means the end of that day.
            also_read: The memories that the assistant was shown. What it repeats of them is cut.
            last_turn: Store only the user's last messages and the replies to them, as the
                middleware does. The others show where they stand, and find a chat with no id.
            user_id, namespace, timezone, wait: See `Memory`.

        Returns:
            A receipt. If the model fails, the sources are still stored, and are listed in `failed`
                and `pending`.

        Raises:
            InvalidInputError: A message's id belongs to another session, or `redact` failed.
                Nothing was stored.
        """
        given = {"messages": messages, "session_id": session_id, "at": at, "timezone": timezone}
        kept = {"user_id": user_id, "namespace": namespace, "expires_at": expires_at}
        how = {"last_turn": last_turn, "metadata": metadata, "also_read": also_read}
        return self._runner.write({**given, **kept, **how}, wait=wait)

    def add_facts(
        self,
        texts: str | Iterable[str],
        *,
        user_id: str,
        at: TimeLike | None = None,
        metadata: Mapping[str, Any] | None = None,
        expires_at: TimeLike | None = None,
        also_read: AlsoRead | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store ready-made statements. They become notes even with no model.

        Args:
            texts: One statement, or several.
            at: When they were stated. By default, now.
            metadata: JSON values for every fact, which `where` can match.
            expires_at: When they leave current reads. A bare date means the end of that day.
            also_read: Shared memories. A fact that a model relays from one of them is skipped.
            user_id, namespace, timezone, wait: See `Memory`.

        Returns:
            A receipt. If the model fails, the sources are still stored, and are listed in `failed`
                and `pending`.
        """
        given = {"facts": texts, "at": at, "timezone": timezone, "metadata": metadata}
        whose = {"user_id": user_id, "namespace": namespace, "also_read": also_read}
        return self._runner.write({**given, **whose, "expires_at": expires_at}, wait=wait)

    def add_records(
        self,
        records: Iterable[Mapping[str, Any]],
        *,
        user_id: str,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        wait: bool = True,
    ) -> Receipt:
        """Store records, such as emails or documents.

        Those of kind "message" or "fact" are distilled.

        Args:
            records: Dicts with the fields of a `Source`. One with no `id` gets one from its
                content, so sending it again stores nothing.
            user_id, namespace, timezone, wait: See `Memory`.

        Returns:
            A receipt. If the model fails, the sources are still stored, and are listed in `failed`
                and `pending`.

        Raises:
            InvalidInputError: A record has an unknown field. Nothing was stored.
        """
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
        encoding: str | None = None,
        wait: bool = True,
        progress: Callable[[str, int], None] | None = None,
    ) -> Receipt:
        """Import chats, email, documents, photos and tables. Nothing is stored twice.

        Args:
            paths: A file or folder, or several.
            user_id: Whose memory. Only a file that names its users needs none.
            date_order: "dmy", "mdy" or "ymd", for dates such as 03/04/2024.
            me: The user's own name in chats.
            encoding: The encoding of text files, such as "cp1250", in place of a guess.
            progress: Called with the name of the file being read and the count of records so far.
            namespace, timezone, wait: See `Memory`.

        Returns:
            A receipt. What could not be read is listed in `skipped` or `failed`, with the reason,
            and what was stored with no date in `undated`.

        Raises:
            InvalidInputError: A path does not exist. Nothing was imported.
        """
        from memorist.operations import import_files as importing

        return importing.import_files(
            self._runner,
            paths,
            user_id=user_id,
            namespace=namespace,
            timezone=timezone,
            date_order=date_order,
            me=me,
            encoding=encoding,
            wait=wait,
            progress=progress,
        )

    def recall(
        self, query: str, *, user_id: str, k: int = 10, **filters: Unpack[SearchOptions]
    ) -> list[Hit]:
        """Find the sources and notes that best match a query. It never calls a model.

        Args:
            query: What to look for, in plain words.
            k: The most hits to return.
            user_id: See `Memory`.
            **filters: What narrows the search: `namespace`, `as_of`, `since`, `until`, `kinds`,
                `categories`, `session_id`, `where`, `also_read`, `timezone`. See `SearchOptions`.

        Returns:
            The hits, best first.
        """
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
        shown: Messages | None = None,
        k: int | None = None,
        profile: bool = True,
        **filters: Unpack[SearchOptions],
    ) -> Context:
        """Gather the user's profile and the evidence that bears on a turn, as text for a prompt.

        Small talk and unrelated tasks get the profile alone. It never calls a model.

        Args:
            query: Usually the user's latest message.
            max_tokens: The most that the text may take, by an offline estimate that errs high.
            history: Earlier messages of the chat, which tell what a follow-up refers to.
            exclude_session: A session to leave out, such as the one that the model already sees.
            shown: The chat as the model sees it, or its two ends. Its session is then left out
                only from the first of these on. Without `exclude_session`, the session is found.
            k: The most hits of evidence. By default it follows from `max_tokens`.
            profile: Whether to include the profile. The filters and `exclude_session` apply to it.
            user_id: See `Memory`.
            **filters: What narrows the search: `namespace`, `as_of`, `since`, `until`, `kinds`,
                `categories`, `session_id`, `where`, `also_read`, `timezone`. See `SearchOptions`.

        Returns:
            The profile and the evidence, apart and together, and the hits in them.
        """
        with self._runner.call() as services:
            given = _known(filters) | {"user_id": user_id, "exclude_session": exclude_session}
            given |= {} if shown is None else exclude_shown(services, shown, given)
            return gather_context(
                services, self.graphs.recall, query, history, max_tokens, given | {"k": k}, profile
            )

    def profile(
        self,
        *,
        user_id: str,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Profile:
        """Read what must hold on every turn. It never calls a model.

        That is the user's name, safety constraints and standing instructions; then, within the
        `profile_tokens` setting, who they are and what they are working on.

        Args:
            user_id, as_of, namespace, timezone: See `Memory`.

        Returns:
            The text, which changes only when something in it does, and the hits behind it.
                With a `profile_schema`, also its `data` and the notes behind each field.
        """
        with self._runner.call() as services:
            given = {"user_id": user_id, "namespace": namespace, "timezone": timezone}
            return read_profile(services, given | {"as_of": as_of})

    def pin(self, id: str, *, user_id: str, namespace: str | None = None) -> None:
        """Put a source or note into the profile, whatever it says.

        Args:
            id: The source's or note's id. A superseded note stands for the one that replaced it.
            user_id, namespace: See `Memory`.

        Raises:
            NotFoundError: This user has nothing with that id.
        """
        with self._runner.call() as services:
            set_pin(services, checks.read_owner(user_id, namespace, services.settings), id, True)

    def unpin(self, id: str, *, user_id: str, namespace: str | None = None) -> None:
        """Keep a source or note out of the profile. It stays searchable.

        Args:
            id: The source's or note's id, such as that of one of the profile's hits.
            user_id, namespace: See `Memory`.

        Raises:
            NotFoundError: This user has nothing with that id.
        """
        with self._runner.call() as services:
            set_pin(services, checks.read_owner(user_id, namespace, services.settings), id, False)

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
        """Answer a question from memory with citations, or abstain.

        With no model, the answer is the best evidence, verbatim.

        Args:
            question: The question.
            history: Earlier messages of the chat, which tell what a follow-up refers to.
            learn: Whether the hits that a model cites train this user's reranker.
            k: The most hits to search for. By default the retrieval policy decides.
            user_id: See `Memory`.
            **filters: What narrows the search: `namespace`, `as_of`, `since`, `until`, `kinds`,
                `categories`, `session_id`, `where`, `also_read`, `timezone`. See `SearchOptions`.

        Returns:
            The answer, with the hits that it cites.

        Raises:
            ModelError: The model's endpoint is down, or refuses the request.
        """
        with self._runner.call():
            given = _answer_input(question, user_id, history, learn, k, **filters)
            return Answer.model_validate(self.graphs.answer.invoke(given)["answer"])

    def stream_answer(
        self, question: str, *, user_id: str, **options: Unpack[AnswerOptions]
    ) -> Generator[Event, None, None]:
        """Answer a question as `answer` does, yielding the text as it is written.

        Args:
            question: The question.
            user_id: See `Memory`.
            **options: `history`, `learn`, `k` and the filters, as for `answer`.

        Returns:
            A generator of pieces of text, and last the `Answer`. A `Reset` among them says to
                discard the text so far.

        Raises:
            ModelError: While iterating, if the model's endpoint is down or refuses the request.
        """

        def stream_graph(**how: Any) -> Iterator[Any]:
            with self._runner.call():
                given = _answer_input(question, user_id, **options)
                yield from self.graphs.answer.stream(given, **how)

        return stream_events(stream_graph)

    def astream_answer(
        self, question: str, *, user_id: str, **options: Unpack[AnswerOptions]
    ) -> AsyncIterator[Event]:
        """Answer a question as `stream_answer` does, for `async for`.

        Args:
            question: The question.
            user_id: See `Memory`.
            **options: `history`, `learn`, `k` and the filters, as for `answer`.

        Returns:
            An async iterator of the same events.

        Raises:
            ModelError: While iterating, if the model's endpoint is down or refuses the request.
        """
        return in_a_thread(self.stream_answer(question, user_id=user_id, **options))

    def notes(
        self,
        *,
        user_id: str,
        categories: str | Sequence[str] | None = None,
        as_of: TimeLike | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int | None = None,
        after: str | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Note]:
        """List a user's current notes, leaving out those that were superseded, merged or expired.

        Args:
            categories: Only notes in those of the app's categories.
            where: Only notes with a source whose metadata meets it. See `SearchOptions`.
            limit: The most to return. By default, all.
            after: The last id of the page before.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The notes, in the order they were first written.

        Raises:
            NotFoundError: `after` is not one of this user's notes.
        """
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            page = checks.read_page(limit, after, services.settings)
            given = {"as_of": as_of, "where": where, "categories": categories}
            filters = read_filters(given, services.zone(timezone), services.settings)
            return read.list_notes(view, filters, *page)

    def sources(
        self,
        *,
        user_id: str,
        session_id: str | None = None,
        as_of: TimeLike | None = None,
        where: Mapping[str, Any] | None = None,
        limit: int | None = None,
        after: str | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> list[Source]:
        """List what was stored for a user, verbatim.

        Args:
            session_id: Only this session's sources.
            where: Only those whose metadata meets it. See `SearchOptions`.
            limit: The most to return. By default, all.
            after: The last id of the page before.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The sources, in the order they were stored.

        Raises:
            NotFoundError: `after` is not one of this user's sources.
        """
        with self._runner.call() as services:
            owner = checks.read_owner(user_id, namespace, services.settings)
            given = {"session_id": session_id, "as_of": as_of, "where": where}
            filters = read_filters(given, services.zone(timezone), services.settings)
            page = checks.read_page(limit, after, services.settings)
            return read.list_sources(services, owner, filters, *page)

    def users(self, *, limit: int | None = None, after: str | None = None) -> list[str]:
        """List the users who have anything stored.

        Args:
            limit: The most to return. By default, all.
            after: The last id of the page before.

        Returns:
            Their ids, sorted.
        """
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
        """Fetch one of a user's sources or notes.

        Args:
            id: Its id. That of a merged note gives the note that took it in.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The source, or the note's version in effect.

        Raises:
            NotFoundError: This user has nothing with that id, or had nothing at `as_of`.
        """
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
        """List a note's versions, with those of the notes that it replaced or was replaced by.

        Args:
            note_id: The note's id.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The versions, oldest first.

        Raises:
            NotFoundError: This user has no such note, or had none at `as_of`.
        """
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
        """List the links into and out of a note.

        Args:
            note_id: The note's id.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The links in effect, oldest first.

        Raises:
            NotFoundError: This user has no such note, or had none at `as_of`.
        """
        with self._runner.call() as services, services.view(user_id, namespace) as view:
            note_id = checks.read_id(note_id, "note_id", services.settings)
            return read.links(view, note_id, services.horizon(as_of, timezone))

    def pending(self, *, user_id: str, namespace: str | None = None) -> list[Pending]:
        """List what is stored and searchable, but not yet distilled or linked.

        Args:
            user_id, namespace: See `Memory`.

        Returns:
            The unfinished work with its state and reason, in the order that it arrived.
        """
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
        """Give a note a new text, which no model overrules. Its old sources count as superseded.

        Args:
            note_id: The note's id.
            text: What the note should say. It is also stored as a source.
            at: When the correction was made. By default, now.
            user_id, namespace, timezone: See `Memory`.

        Returns:
            The note's new version.

        Raises:
            NotFoundError: This user has no such note. A source's id is refused too.
            InvalidInputError: The text is empty, was forgotten before, or was dropped by `redact`.
        """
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
        categories: str | Sequence[str] | None = None,
        where: Mapping[str, Any] | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
        dry_run: bool = False,
    ) -> Erasure:
        """Erase sources or notes, and all that rests on them. It calls no model.

        Give at least one selector; together they narrow. The text leaves every read at once, and
        the files at the next `flush` or `close`.

        Args:
            ids: Those sources and notes. The passages that a note quotes go with it.
            session_id: That session's sources.
            before: Sources up to and including that time. A bare date spares the whole of that day.
            where: Sources whose metadata meets it. See `SearchOptions`.
            categories: The notes in those categories, with the passages that they quote.
            dry_run: Change nothing, and return what the call would.
            user_id, namespace, timezone: See `Memory`.

        Returns:
            The ids of what went. Unknown ids are listed in `not_found`, and raise nothing.

        Raises:
            InvalidInputError: No selector was given, or `where` is empty.
        """
        from memorist.operations import forget as forgetting

        with self._runner.call() as services:
            return forgetting.forget(
                services,
                self.graphs.recall,
                checks.read_owner(user_id, namespace, services.settings),
                ids=ids,
                session_id=session_id,
                before=before,
                categories=categories,
                where=where,
                timezone=timezone,
                dry_run=dry_run,
            )

    def forget_user(self, user_id: str) -> Erasure:
        """Erase everything of a user, in every namespace.

        It leaves every read at once, and the files at the next `flush` or `close`.

        Args:
            user_id: The user to erase.

        Returns:
            The ids of what went; none for an unknown user.
        """
        from memorist.writes.erasure import forget as forgetting

        with self._runner.call() as services:
            return forgetting.forget_user(services, user_id)

    def export(self, file: PathLike | IO[str] | IO[bytes], *, user_id: str | None = None) -> int:
        """Write one user's memory, or everyone's, as JSON Lines.

        Args:
            file: A path, which is replaced whole or not at all, or a file open for writing.
            user_id: Whose memory, in all their namespaces. By default, that of all users.

        Returns:
            The number of rows, less the header and the end.

        Raises:
            StoreError: The file cannot be written.
        """
        from memorist.operations.export import write

        with self._runner.call() as services:
            return write.export(services, file, user_id)

    def restore(self, file: PathLike | IO[str] | IO[bytes]) -> Receipt:
        """Add what `export` wrote to this store. Doing it twice stores nothing twice.

        Args:
            file: A path, or a file open for reading.

        Returns:
            A receipt of what was restored and what was skipped, such as a row that the store
            holds in another version.

        Raises:
            InvalidInputError: The file is damaged. Nothing was stored.
        """
        from memorist.operations.export import restore as restoring

        with self._runner.call() as services:
            return restoring.restore(services, self.graphs.recall, file)

    def consolidate(
        self,
        *,
        user_id: str | None = None,
        at: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> Receipt:
        """Merge, decay and reinforce one user's notes, or everyone's. It deletes no source.

        Args:
            user_id: Whose notes. By default, those of all users.
            namespace: Which of their memories. With no user and no namespace, all namespaces.
            at: The time to consolidate at, from which idle time is counted back. By default, now.
            timezone: See `Memory`.

        Returns:
            A receipt, which lists the notes that were merged.
        """
        return self._runner.consolidate(user_id, namespace, at, timezone)

    def redistil(
        self,
        *,
        user_id: str,
        session_id: str | None = None,
        namespace: str | None = None,
        dry_run: bool = False,
    ) -> Redistillation:
        """Make the notes of stored messages again, with today's prompts, settings and model.

        Each change is a new version. Corrected and pinned notes stay as they are.

        Args:
            session_id: The session to read again. By default, all of the user's messages.
            dry_run: Call the model, but change no note.
            user_id, namespace: See `Memory`.

        Returns:
            Each note before and after, and the tokens. A model's faults are listed in `failed`.

        Raises:
            InvalidInputError: There is no model.
            NotFoundError: There are no such messages.
        """
        from memorist.operations.redistil import redistil

        with self._runner.call() as services:
            owner = checks.read_owner(user_id, namespace, services.settings)
            return redistil(services, self.graphs.remember, owner, session_id, dry_run)

    def usage(
        self,
        *,
        user_id: str | None = None,
        since: TimeLike | None = None,
        as_of: TimeLike | None = None,
        namespace: str | None = None,
        timezone: ZoneLike | None = None,
    ) -> UsageReport:
        """Add up the model calls that any process has made for this store, in the background too.

        Args:
            user_id, namespace: Whose calls. By default, those of all users and all namespaces.
            since, as_of: The first and the last time to count, by the clock.
            timezone: See `Memory`.

        Returns:
            Calls and tokens, in total, by agent and by user.
        """
        from memorist.operations.usage import read_usage

        with self._runner.call() as services:
            return read_usage(services, user_id, namespace, since, as_of, timezone)

    def feedback(
        self,
        query: str,
        *,
        user_id: str,
        useful: Iterable[str] = (),
        useless: Iterable[str] = (),
        inferred: bool = False,
        namespace: str | None = None,
    ) -> None:
        """Tell which hits helped with a query. The same or a reworded query follows that at once.

        Args:
            query: The query that found the hits.
            useful: The ids of hits that helped.
            useless: The ids of hits that did not.
            inferred: Whether it is a guess, as from a reply. It then only nudges the reranker.
            user_id, namespace: See `Memory`.

        Raises:
            InvalidInputError: The query is empty, no id is given, or one is in both lists.
            NotFoundError: An id is not one of this user's sources or notes.
        """
        from memorist.workflows.recall import feedback as learning

        with self._runner.call() as services:
            owner = checks.read_owner(user_id, namespace, services.settings)
            learning.feedback(services, self.graphs.recall, owner, query, useful, useless, inferred)

    def reset_reranker(self, *, user_id: str, namespace: str | None = None) -> None:
        """Undo all that a user's reranker has learnt. The log of feedback stays.

        Args:
            user_id, namespace: See `Memory`.
        """
        from memorist.workflows.recall import feedback as learning

        with self._runner.call() as services:
            learning.reset(services, checks.read_owner(user_id, namespace, services.settings))

    def add_items(self, items: Iterable[Mapping[str, Any]], *, wait: bool = True) -> Receipt:
        """Add items to the catalogue that all users share. A known id replaces its item.

        Args:
            items: Dicts with an `id` and a `title`, and perhaps a `description` and `tags`.
            wait: Changes nothing, since no model is called.

        Returns:
            A receipt. Unchanged items are listed in `skipped`.
        """
        from memorist.operations import items as stocking

        with self._runner.call() as services:
            checks.read_flag(wait, "wait")
            return stocking.add_items(services, items)

    def remove_items(self, ids: ItemId | Iterable[ItemId], *, wait: bool = True) -> Receipt:
        """Stop recommending items. Users' interactions with them stay.

        Args:
            ids: An item's id, or several.
            wait: Changes nothing, since no model is called.

        Returns:
            A receipt, with the removed items in `stored`, and unknown ones in `skipped`.
        """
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
        """Store what users did with items. It calls no model: `recommend` distils the latest.

        Args:
            interactions: Dicts with a `user_id`, an `item_id` and a time `at`, and perhaps an
                `action`, `rating`, `text`, `id`, `session_id` and `metadata`.
            wait: Changes nothing, since no model is called.
            namespace, timezone: See `Memory`.

        Returns:
            A receipt for all of those users together.

        Raises:
            InvalidInputError: An item is not in the catalogue, or a rating is off the scale.
                Nothing was stored.
        """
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
        """Rank the catalogue's items for a user, each with a reason.

        Args:
            candidates: The ids of the items to rank. By default, any that the user has not had.
            instruction: What the user wants now, in plain words.
            k: The most to return. By default all candidates, or 10 of the catalogue.
            user_id, namespace, as_of, timezone: See `Memory`.

        Returns:
            The recommendations, best first.

        Raises:
            NotFoundError: A candidate is unknown, or the catalogue is empty.
            InvalidInputError: A candidate is given twice.
        """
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
        """Search for a better retrieval policy, and keep it only if it wins on held-out questions.

        Args:
            questions: Dicts, or a CSV, JSON or JSON Lines file of them, each with a `question`, and
                `evidence` (source ids) or an `answer`. For the global policy each also has a
                `user_id`. By default they come from feedback, or a model writes them.
            user_id, namespace: Whose policy. With no user, the global one, which has no namespace.
            rounds: The most changes to try.
            max_calls: The most model calls to make.
            progress: Called with each `Round` once it is saved.

        Returns:
            A report of each round, and of whether the best policy was promoted.

        Raises:
            InvalidInputError: A question's evidence is not among its user's sources.
            StoreError: Something was forgotten or edited meanwhile, so nothing was promoted.
        """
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
        """Return the retrieval policy in force.

        Args:
            user_id, namespace: Whose policy. With no user, the global one, which has no namespace.

        Returns:
            The policy's fields, which are data and may change between releases.
        """
        with self._runner.call() as services:
            return services.policy(whose_policy(services, user_id, namespace)).model_dump(
                mode="json"
            )

    def policy_history(
        self, *, user_id: str | None = None, namespace: str | None = None
    ) -> list[PolicyVersion]:
        """List the versions of a user's own policy, or of the global one.

        Args:
            user_id, namespace: Whose policy. With no user, the global one, which has no namespace.

        Returns:
            The versions, oldest first; none if it was never tuned.
        """
        with self._runner.call() as services:
            return policies.history(services.store, whose_policy(services, user_id, namespace))

    def rollback_policy(
        self, to: int | None = None, *, user_id: str | None = None, namespace: str | None = None
    ) -> PolicyVersion:
        """Put an earlier version of a policy in force, by adding it as a new version.

        Args:
            to: The version to go back to; 0 is the untuned policy. By default, the one before the
                latest.
            user_id, namespace: Whose policy. With no user, the global one, which has no namespace.

        Returns:
            The new version.

        Raises:
            NotFoundError: The policy has no versions, or not that one.
        """
        with self._runner.call() as services:
            number = None if to is None else checks.read_count(to, "to", least=0)
            return policies.rollback(
                services.store, whose_policy(services, user_id, namespace), number
            )

    def flush(self, *, parked: bool = False) -> Receipt:
        """Do all users' pending work now, and erase what was forgotten from the files.

        Args:
            parked: Whether to try again the work that was set aside after repeated failures.

        Returns:
            A receipt for all users together. A model's faults are listed in `failed`, not raised.
        """
        return self._runner.flush(parked)

    def close(self) -> None:
        """Wait for calls under way, erase what was forgotten from the files, and release the store.

        Pending work stays in the ledger. Closing twice does nothing.
        """
        self._runner.close()

    @staticmethod
    def reindex(
        path: PathLike | None = None,
        *,
        embedder: object = None,
        settings: Settings | Mapping[str, Any] | None = None,
        progress: Progress | None = None,
    ) -> int:
        """Rebuild a store's vectors and indexes, as for a change of embedder.

        Args:
            path: The store's folder.
            embedder: The embedder to use from now on. By default, that of the settings.
            settings: As for `Memory`.
            progress: Called with how many are done, and the total.

        Returns:
            How many sources, note versions and items it read.

        Raises:
            StoreError: The embedder or the languages would change while the store is open.
        """
        return reindex_store(load_settings(settings, path=path), embedder, progress)

    aremember = async_twin(remember)
    aadd_facts = async_twin(add_facts)
    aadd_records = async_twin(add_records)
    aimport_files = async_twin(import_files)
    arecall = async_twin(recall)
    acontext = async_twin(context)
    aprofile = async_twin(profile)
    apin = async_twin(pin)
    aunpin = async_twin(unpin)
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
    aredistil = async_twin(redistil)
    ausage = async_twin(usage)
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
