"""`memorist doctor`: each part is really used once, and a fault in one does not hide another's."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import typer

from memorist.domain.errors import MemoristError, ModelError, StoreError
from memorist.domain.settings import AGENT_NAMES, Settings
from memorist.interfaces.cli.options import JsonOption, Setup, open_memory
from memorist.interfaces.cli.output import counted, plain, print_json, progress
from memorist.interfaces.cli.views import show_rows

# A check should not wait out the back-off, or a model that pads its reply.
_IMPATIENT = {"transport_attempts": 1, "max_output_tokens": 512}


@dataclass(frozen=True)
class Finding:
    check: str
    ok: bool
    detail: str


def doctor(setup: Setup, as_json: JsonOption = False) -> None:
    """Check the store, the embedder and the model endpoint. Exits with 1 on a fault."""
    with progress("Checking"):
        findings = _findings(setup)
    healthy = all(finding.ok for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": findings})
    else:
        marks = {True: plain("ok    ", "green"), False: plain("FAULT ", "bold red")}
        show_rows((marks[f.ok] + plain(f"{f.check:8}"), plain(f.detail)) for f in findings)
    if not healthy:
        raise typer.Exit(1)


def _findings(setup: Setup) -> list[Finding]:
    if setup.url is not None:
        return [_finding("server", partial(_check_server, setup))]
    settings = setup.settings()
    return [
        _finding("store", partial(_check_store, setup)),
        _finding("embedder", partial(_check_embedder, settings)),
        *_model_findings(settings),
    ]


def _finding(name: str, check: Callable[[], str]) -> Finding:
    try:
        return Finding(name, True, check())
    except MemoristError as error:
        return Finding(name, False, " ".join(str(error).split()))


def _check_server(setup: Setup) -> str:
    with open_memory(setup) as memory:
        memory.users(limit=1)
    return f"{setup.url} admits you and reads its store. Its model was not checked."


def _check_store(setup: Setup) -> str:
    from memorist.memory import services_of

    with open_memory(setup) as memory:
        store = services_of(memory).store
        with store.database.write() as connection:
            if store.database.is_sqlite:
                verdict = connection.exec_driver_sql("PRAGMA quick_check(1)").scalar()
                if verdict != "ok":
                    raise StoreError(
                        f"The ledger {store.database.name} is damaged ({verdict}). Restore it "
                        "from a backup."
                    )
        for collection in store.index.names(""):
            store.index.count(collection)
        owners = store.owners()
        pending = [entry for owner in owners for entry in memory.pending(**owner._asdict())]
    users = counted(len({owner.user_id for owner in owners}), "user")
    detail = f"{store.database.name} and its index open; {users}"
    if waiting := sum(entry.state != "parked" for entry in pending):
        detail += f"; {waiting:,} for `memorist flush` to distil with a model"
    if parked := [entry for entry in pending if entry.state == "parked"]:
        detail += f"; the model kept failing on {len(parked):,} ({parked[0].reason.rstrip('.')})"
    return f"{detail}."


def _check_embedder(settings: Settings) -> str:
    from memorist.stores.embedder import Embedder

    embedder = Embedder(settings.embedder)
    return f"{embedder.name} gives vectors of {len(embedder.probe())} dimensions."


def _model_findings(settings: Settings) -> list[Finding]:
    defaults = dict.fromkeys(AGENT_NAMES, settings.model) | {"describer": settings.vision_model}
    named = (defaults | settings.agent_models).values()
    models = dict.fromkeys(model for model in named if model is not None)
    findings = [_finding("model", partial(_check_model, model, settings)) for model in models]
    unnamed = "None is named. Search works; notes from messages and written answers need --model."
    return findings or [Finding("model", True, unnamed)]


def _check_model(model: object, settings: Settings) -> str:
    from pydantic import BaseModel

    from memorist.agents.chat import Chat, Request
    from memorist.agents.replies import BadReplyError, read_reply, strict_schema

    class Probe(BaseModel):
        ok: bool

    chat = Chat(model, settings.model_copy(update=_IMPATIENT))
    messages = [("user", 'Reply with this JSON and nothing else: {"ok": true}')]
    completion = chat.complete(Request("doctor", messages, strict_schema(Probe, {}), {}))
    try:
        read_reply(completion, Probe, {})
    except BadReplyError as error:
        raise ModelError(
            f"The model {chat.name} replies, but not with the JSON asked for ({error}). Name an "
            "instruction-tuned model, or use a server that enforces JSON schemas."
        ) from None
    return f"{chat.name} replies with the JSON asked for."
