"""`Memory`'s methods over the routes of `memorist serve`. It imports no model or store library."""

import asyncio
import inspect
import ipaddress
import os
import re
from collections.abc import AsyncIterator, Callable, Generator, Iterator
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from itertools import chain
from types import CodeType, FunctionType
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import httpx
from pydantic import BaseModel

from memorist.domain.erasure import Erasure
from memorist.domain.errors import InvalidInputError, StoreError
from memorist.domain.inputs.files import read_chunks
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
    Reset,
    UsageReport,
)
from memorist.domain.settings import load_settings
from memorist.domain.sources import Source
from memorist.domain.times import ZoneLike, read_zone
from memorist.domain.tuning import TuningReport
from memorist.interfaces import remote_files, remote_wire
from memorist.interfaces.remote_wire import KEY_VARIABLE, ServerError

if TYPE_CHECKING:
    # To a type checker it has `Memory`'s signatures; at run time it has the table below.
    from memorist.memory import Memory as _Signatures
else:
    _Signatures = object

Event = str | Reset | Answer

_CONNECT_SECONDS = 10
# Less than a server keeps an idle connection, so that no request meets one that is closing.
_KEEP_ALIVE_SECONDS = 2


class Call(NamedTuple):
    result: Any
    positional: tuple[str, ...] = ()
    takes_timezone: bool = True


CALLS = {
    "remember": Call(Receipt, ("messages",)),
    "add_facts": Call(Receipt, ("texts",)),
    "add_records": Call(Receipt, ("records",)),
    "recall": Call(list[Hit], ("query",)),
    "context": Call(Context, ("query",)),
    "profile": Call(Profile),
    "pin": Call(None, ("id",), takes_timezone=False),
    "unpin": Call(None, ("id",), takes_timezone=False),
    "answer": Call(Answer, ("question",)),
    "notes": Call(list[Note]),
    "sources": Call(list[Source]),
    "users": Call(list[str], takes_timezone=False),
    "get": Call(Source | Note, ("id",)),
    "history": Call(list[Note], ("note_id",)),
    "links": Call(list[Link], ("note_id",)),
    "pending": Call(list[Pending], takes_timezone=False),
    "correct": Call(Note, ("note_id", "text")),
    "forget": Call(Erasure, ("ids",)),
    "forget_user": Call(Erasure, ("user_id",), takes_timezone=False),
    "consolidate": Call(Receipt),
    "redistil": Call(Redistillation, takes_timezone=False),
    "usage": Call(UsageReport),
    "flush": Call(Receipt, takes_timezone=False),
    "feedback": Call(None, ("query",), takes_timezone=False),
    "reset_reranker": Call(None, takes_timezone=False),
    "policy": Call(dict[str, Any], takes_timezone=False),
    "policy_history": Call(list[PolicyVersion], takes_timezone=False),
    "rollback_policy": Call(PolicyVersion, ("to",), takes_timezone=False),
    "add_items": Call(Receipt, ("items",), takes_timezone=False),
    "remove_items": Call(Receipt, ("ids",), takes_timezone=False),
    "observe": Call(Receipt, ("interactions",)),
    "recommend": Call(list[Recommendation], ("candidates",)),
}
# These read or write files, so each is written out below.
_OWN_CALLS = ("export", "restore", "import_files", "tune")


class RemoteMemory(_Signatures):
    """The calls of `Memory`, made on a server that `memorist serve` runs.

    It is safe to share between threads. Any call raises `StoreError` if the server cannot be
    reached.

    Args:
        url: The server's address.
        key: The key that the server admits. By default, `MEMORIST_SERVER_KEY`.
        timezone: For calls that name none, in place of the server's.
        profile_schema: The Pydantic model to read `profile().data` into. By default it is a dict.
        timeout: Seconds to wait for a reply. By default, however long the work takes.

    Raises:
        InvalidInputError: The URL, key or time zone cannot be used.
    """

    def __init__(
        self,
        url: str,
        *,
        key: str | None = None,
        timezone: ZoneLike | None = None,
        profile_schema: type[BaseModel] | None = None,
        timeout: float | None = None,
    ) -> None:
        if profile_schema is not None and not model_of(profile_schema):
            raise InvalidInputError("profile_schema must be a Pydantic model's class.")
        self._profile_model = profile_schema
        address = _read_url(url)
        self.url = str(address).rstrip("/")
        self._timezone = None if timezone is None else read_zone(timezone)
        self._client = httpx.Client(
            base_url=address,
            headers=_authorization(os.environ.get(KEY_VARIABLE, "") if key is None else key),
            timeout=httpx.Timeout(timeout, connect=_CONNECT_SECONDS),
            limits=httpx.Limits(keepalive_expiry=_KEEP_ALIVE_SECONDS),
            trust_env=not _is_loopback(address.host),
        )

    def stream_answer(self, question: str, **options: Any) -> Generator[Event, None, None]:
        given = {"timezone": self._timezone, "question": question} | options
        with self._post("stream_answer", remote_wire.encode(given)) as response:
            for event in remote_wire.read_events(response.iter_bytes(), self.url):
                yield event
                if isinstance(event, Answer):
                    return
        raise ServerError(f"The answer from {self.url} broke off. Ask again.")

    async def astream_answer(self, question: str, **options: Any) -> AsyncIterator[Event]:
        events = self.stream_answer(question, **options)
        try:
            while (event := await asyncio.to_thread(lambda: next(events, None))) is not None:
                yield event
        finally:
            # After a cancellation a thread is still inside it, and it closes when that one leaves.
            with suppress(ValueError):
                events.close()

    def export(self, file: Any, *, user_id: str | None = None) -> int:
        with (
            remote_files.writing(file) as write,
            self._post("export", remote_wire.encode({"user_id": user_id})) as response,
        ):
            return remote_files.copy_export(response.iter_bytes(), write, self.url)

    def restore(self, file: Any) -> Receipt:
        chunks = read_chunks(file)
        # The first is read now, so that a bad path fails before any request.
        body = chain([next(chunks, b"")], chunks)
        with self._post("restore", body, "application/x-ndjson") as response:
            receipt: Receipt = remote_wire.decode(response.read(), Receipt, self.url)
        return receipt

    def import_files(
        self,
        paths: Any,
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
        """The files are read here, and only their records are sent."""
        from memorist.importers.driver import Importer, read_options, read_paths

        def add(user: str, records: list[Any]) -> Receipt:
            return self.add_records(records, user_id=user, namespace=namespace, wait=wait)

        zone = timezone or self._timezone
        options = read_options(load_settings(None), user_id, zone, date_order, me, encoding)
        return Importer(add, options, progress).run(read_paths(paths))

    def tune(
        self, questions: Any = None, *, progress: object = None, **options: Any
    ) -> TuningReport:
        """A file of questions is read here. A server reports no progress."""
        from memorist.importers.tables.questions import question_rows

        if questions is not None:
            questions = [row for _, row in question_rows(questions, load_settings(None))]
        with self._post("tune", remote_wire.encode({"questions": questions} | options)) as response:
            report: TuningReport = remote_wire.decode(response.read(), TuningReport, self.url)
        return report

    def close(self) -> None:
        """Drop the connections. The server goes on with its pending work."""
        self._client.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        self.close()

    @contextmanager
    def _post(
        self, name: str, body: bytes | Iterator[bytes], media_type: str = "application/json"
    ) -> Iterator[httpx.Response]:
        if self._client.is_closed:
            raise StoreError("This RemoteMemory is closed. Open a new one on the same URL.")
        try:
            with self._client.stream(
                "POST", f"v1/{name}", content=body, headers={"Content-Type": media_type}
            ) as response:
                if not response.is_success:
                    raise remote_wire.refusal(response.read(), response.status_code, self.url)
                yield response
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            raise ServerError(
                f"Cannot reach a Memorist server at {self.url} ({error}). Start one with "
                "`memorist serve`, or correct the URL."
            ) from error
        except httpx.HTTPError as error:
            raise ServerError(
                f"The server at {self.url} did not finish its reply ({type(error).__name__}), so "
                "the call may or may not have taken effect. Check that it is running."
            ) from error


def _method(name: str, call: Call) -> Callable[..., Any]:
    def method(self: RemoteMemory, *arguments: Any, **keywords: Any) -> Any:
        given = dict(zip(call.positional, arguments, strict=False))
        if len(given) < len(arguments) or given.keys() & keywords.keys():
            raise TypeError(f"{name}() takes by position only: {', '.join(call.positional)}")
        if call.takes_timezone and keywords.get("timezone") is None:
            keywords["timezone"] = self._timezone
        with self._post(name, remote_wire.encode(given | keywords)) as response:
            result = remote_wire.decode(response.read(), call.result, self.url)
        if isinstance(result, Profile) and self._profile_model:
            result.data = remote_wire.read_profile_data(result.data, self._profile_model, self.url)
        return result

    method.__name__ = name
    return method


def _twin(name: str) -> Callable[..., Any]:
    async def twin(self: RemoteMemory, *arguments: Any, **keywords: Any) -> Any:
        return await asyncio.to_thread(getattr(self, name), *arguments, **keywords)

    twin.__name__, twin.__doc__ = f"a{name}", getattr(RemoteMemory, name).__doc__
    return twin


def _share_docstrings() -> None:
    """Give each method the help of `Memory`'s, followed by its own remark if it has one.

    It is read from the compiled module, since importing that would load LangGraph and SQLAlchemy.
    """
    spec: Any = find_spec("memorist.memory")
    methods = _definitions(_definitions(spec.loader.get_code(spec.name))["Memory"])
    for name in (*CALLS, "stream_answer", "astream_answer", *_OWN_CALLS):
        method, local = getattr(RemoteMemory, name), FunctionType(methods[name], {})
        method.__doc__ = "\n\n".join(filter(None, (inspect.getdoc(local), method.__doc__)))


def _definitions(code: CodeType) -> dict[str, CodeType]:
    return {inner.co_name: inner for inner in code.co_consts if isinstance(inner, CodeType)}


for _name, _call in CALLS.items():
    setattr(RemoteMemory, _name, _method(_name, _call))
_share_docstrings()
for _name in (*CALLS, *_OWN_CALLS, "close"):
    setattr(RemoteMemory, f"a{_name}", _twin(_name))


def _read_url(url: object) -> httpx.URL:
    """A refusal does not repeat the URL, which may hold a secret."""
    try:
        address = httpx.URL(url.strip() if isinstance(url, str) else "")
        usable = address.scheme in ("http", "https") and re.fullmatch(r"[\w.:-]+", address.host)
    except (httpx.InvalidURL, UnicodeError):
        usable = False
    if not usable or address.query or address.fragment or not 0 < (address.port or 80) < 2**16:
        raise InvalidInputError("Cannot read the server's URL. Write it as http://127.0.0.1:PORT.")
    if address.userinfo:
        raise InvalidInputError(f"Take the password out of the URL, and set {KEY_VARIABLE}.")
    # OpenAI clients are given the same server's address with /v1.
    return address.copy_with(path=address.path.rstrip("/").removesuffix("/v1") + "/")


def _authorization(key: str) -> dict[str, str]:
    key = key.strip()
    if not key.isascii() or not key.isprintable():
        raise InvalidInputError(f"The server's key is not plain ASCII. Correct {KEY_VARIABLE}.")
    return {"Authorization": f"Bearer {key}"} if key else {}


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"
