"""The options that commands share, and the one place where a command gets its `Memory`."""

import functools
import inspect
import json
import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from memorist.domain.errors import InvalidInputError, NotFoundError

if TYPE_CHECKING:
    from memorist.domain.settings import Settings
    from memorist.memory import Memory

DEFAULT_USER = "default"
_COMPARISONS = {">=": "$gte", "<=": "$lte", "!=": "$ne", ">": "$gt", "<": "$lt"}
URL_VARIABLE = "MEMORIST_URL"
USER_OPTIONS, USER_VARIABLE = ("--user", "--user-id", "-u"), "MEMORIST_USER"


def _option(panel: str, text: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=text, rich_help_panel=panel, **details)


_setup = functools.partial(_option, "Store and model")
_whose = functools.partial(_option, "Whose memory")
_filter = functools.partial(_option, "Filters")

JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]
PathOption = Annotated[
    Path | None, _setup("The store's folder (MEMORIST_PATH).", "--path", "-p", metavar="FOLDER")
]
ModelOption = Annotated[
    str | None, _setup("A chat model (MEMORIST_MODEL).", "--model", "-m", metavar="NAME")
]
BaseUrlOption = Annotated[
    str | None,
    _setup("The model's endpoint (MEMORIST_BASE_URL).", "--base-url", metavar="URL"),
]
EmbedderOption = Annotated[
    str | None,
    _setup("A local model, or provider:name (MEMORIST_EMBEDDER).", "--embedder", metavar="NAME"),
]
TimezoneOption = Annotated[
    str | None,
    _setup("The zone of times that name none (MEMORIST_TIMEZONE).", "--timezone", metavar="ZONE"),
]
UrlOption = Annotated[
    str | None,
    _setup(
        "Work through this `memorist serve`, with the key in MEMORIST_SERVER_KEY.",
        "--url",
        envvar=URL_VARIABLE,
        metavar="URL",
    ),
]
AsOfOption = Annotated[
    str | None, _filter("See the memory as it stood then.", "--as-of", metavar="TIME")
]
WhereOption = Annotated[
    list[str] | None,
    _filter("Metadata to match; or 'KEY>=2', or JSON. Repeatable.", "--where", metavar="KEY=VALUE"),
]
CategoryOption = Annotated[
    list[str] | None, _filter("Only notes in it. Repeatable.", "--category", metavar="NAME")
]
AlsoReadOption = Annotated[
    list[str] | None,
    _whose("Another user's memory, or JSON. Repeatable.", "--also-read", metavar="USER"),
]
NoteArgument = Annotated[str, typer.Argument(help="A note's id, as `memorist notes` lists it.")]


@dataclass(frozen=True)
class Setup:
    """Which store and model to use. What is left out comes from `MEMORIST_*` variables."""

    path: PathOption = None
    model: ModelOption = None
    base_url: BaseUrlOption = None
    embedder: EmbedderOption = None
    timezone: TimezoneOption = None
    url: UrlOption = None

    def __post_init__(self) -> None:
        local = ("path", "model", "base_url", "embedder")
        given = [name for name in local if getattr(self, name) is not None]
        if self.url is not None and given:
            option = f"--{given[0].replace('_', '-')}"
            raise InvalidInputError(
                f"{option} cannot go with --url or {URL_VARIABLE}: a server has its own store and "
                f"models. Give {option} to `memorist serve`, or leave out the URL."
            )

    def lacks_model(self) -> bool:
        """Whether that is known, which it is not of a server."""
        return self.url is None and not has_model(self.settings())

    def flush_command(self, *, parked: bool = False) -> str:
        model = " --model NAME" if self.url is None else ""
        return f"`memorist flush{' --parked' if parked else ''}{model}`"

    def settings(self, **overrides: Any) -> "Settings":
        from memorist.domain.settings import load_settings

        return load_settings(overrides, **asdict(self) | {"url": None})


@dataclass(frozen=True)
class Whose:
    user_id: Annotated[
        str,
        _whose("The user's id.", *USER_OPTIONS, envvar=USER_VARIABLE, metavar="ID"),
    ] = DEFAULT_USER
    namespace: Annotated[
        str | None, _whose("One of this user's separate memories.", "--namespace", metavar="NAME")
    ] = None

    def keywords(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Who:
    """For commands that span all users unless one is named."""

    user_id: Annotated[
        str | None,
        _whose("Only this user.", *USER_OPTIONS, envvar=USER_VARIABLE, metavar="ID"),
    ] = None

    def known_user(self, memory: "Memory") -> str | None:
        if self.user_id is not None and self.user_id not in memory.users():
            raise NotFoundError(
                f"Nothing is stored for the user {self.user_id!r}. `memorist users` lists the ids."
            )
        return self.user_id


@dataclass(frozen=True)
class FilterOptions:
    as_of: AsOfOption = None
    since: Annotated[str | None, _filter("From this time on.", "--since", metavar="TIME")] = None
    until: Annotated[str | None, _filter("Up to this time.", "--until", metavar="TIME")] = None
    session_id: Annotated[str | None, _filter("One session.", "--session", metavar="ID")] = None
    kinds: Annotated[
        list[str] | None, _filter("Such as message or fact. Repeatable.", "--kind", metavar="KIND")
    ] = None
    categories: CategoryOption = None
    where: WhereOption = None
    also_read: AlsoReadOption = None

    def keywords(self) -> dict[str, Any]:
        return asdict(self) | {
            "kinds": self.kinds or None,
            "categories": self.categories or None,
            "where": read_where(self.where),
            "also_read": read_also(self.also_read),
        }


@contextmanager
def open_memory(
    setup: Setup, *, callbacks: Sequence[Any] = (), **settings: Any
) -> Iterator["Memory"]:
    """With a URL it is the server's memory, and `callbacks` and `settings` do not apply."""
    if setup.url is not None:
        from memorist.interfaces.remote import RemoteMemory

        zone = setup.timezone or os.environ.get("MEMORIST_TIMEZONE") or None
        with RemoteMemory(setup.url, timezone=zone) as remote:
            yield remote
        return

    from memorist.memory import Memory

    # A command that is about to exit would only begin other people's work and then wait for it.
    settings = {"background": False} | settings
    with Memory(settings=setup.settings(**settings), callbacks=list(callbacks)) as memory:
        yield memory


def has_model(settings: "Settings") -> bool:
    return bool(settings.model or settings.agent_models)


def with_option_groups(
    command: Callable[..., None], without: Collection[str] = ()
) -> Callable[..., None]:
    """Typer sees each dataclass parameter, such as `setup: Setup`, as an option for each field."""
    groups: dict[str, Any] = {}
    shown: list[inspect.Parameter] = []
    for name, parameter in inspect.signature(command).parameters.items():
        if is_dataclass(parameter.annotation):
            groups[name] = parameter.annotation
            fields = inspect.signature(groups[name]).parameters.values()
            shown += (field for field in fields if field.name not in without)
        else:
            shown.append(parameter)

    @functools.wraps(command)
    def run(**given: Any) -> None:
        for name, group in groups.items():
            fields = group.__dataclass_fields__.keys() - without
            given[name] = group(**{field: given.pop(field) for field in fields})
        command(**given)

    signature = inspect.Signature([p.replace(kind=inspect.Parameter.KEYWORD_ONLY) for p in shown])
    run.__signature__ = signature  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in shown}
    return run


def read_where(pairs: Sequence[str] | None) -> dict[str, Any] | None:
    """Join the `--where` options, all of which must hold."""
    conditions = list(map(_read_condition, pairs or ()))
    return {"$and": conditions} if len(conditions) > 1 else next(iter(conditions), None)


def read_metadata(pairs: Sequence[str] | None) -> dict[str, Any] | None:
    return dict(_read_pair(pair, "--metadata") for pair in pairs or ()) or None


def read_also(given: Sequence[str] | None) -> list[dict[str, Any]]:
    entries = ((text, _read_object(text, "--also-read")) for text in given or ())
    return [{"user_id": text} if whole is None else whole for text, whole in entries]


def _read_object(text: str, option: str) -> dict[str, Any] | None:
    if not text.lstrip().startswith("{"):
        return None
    if isinstance(whole := _read_value(text), dict):
        return whole
    raise InvalidInputError(f"Cannot read {option} {text!r} as JSON. Check its quotes.")


def _read_condition(text: str) -> dict[str, Any]:
    if (whole := _read_object(text, "--where")) is not None:
        return whole
    if compared := re.fullmatch(r"([^=<>]+?)\s*(>=|<=|!=|>|<)\s*(.+)", text):
        return {compared[1]: {_COMPARISONS[compared[2]]: _read_value(compared[3])}}
    return dict([_read_pair(text, "--where")])


def _read_pair(pair: str, option: str) -> tuple[str, Any]:
    """`stars=5` matches the number, and `stars='"5"'` the text."""
    key, equals, value = pair.partition("=")
    if not key or not equals:
        raise InvalidInputError(f"Cannot read {option} {pair!r}. Write it as KEY=VALUE.")
    return key, _read_value(value)


def _read_value(text: str) -> Any:
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text


@dataclass(frozen=True)
class Models:
    model: ModelOption = None
    base_url: BaseUrlOption = None
    embedder: EmbedderOption = None
    cache: Annotated[
        Path | None,
        typer.Option(help="Keep model replies here, not in your cache folder.", metavar="FOLDER"),
    ] = None
    no_cache: Annotated[
        bool, typer.Option("--no-cache", help="Neither read nor keep model replies.")
    ] = False

    def settings(self) -> "Settings":
        return Setup(model=self.model, base_url=self.base_url, embedder=self.embedder).settings()

    def cache_folder(self) -> Path | None:
        from platformdirs import user_cache_path

        from memorist.evaluation.runs.scratch import model_names

        if self.no_cache or not model_names(self.settings()):
            return None
        return self.cache or user_cache_path("memorist") / "eval-replies"
