"""`memorist doctor`: each part is really used once, and a fault in one does not hide another's."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import typer
from rich.text import Text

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
    warning: bool = False
    """It works, but badly. This does not change the exit status."""


def doctor(setup: Setup, as_json: JsonOption = False) -> None:
    """Check the store, the embedder and the model. Exits with 1 on a fault."""
    with progress("Checking"):
        findings = _findings(setup)
    healthy = all(finding.ok for finding in findings)
    if as_json:
        print_json({"ok": healthy, "checks": findings})
    else:
        show_rows((_mark(f) + plain(f"{f.check:8}"), plain(f.detail)) for f in findings)
    if not healthy:
        raise typer.Exit(1)


def _mark(finding: Finding) -> Text:
    if finding.warning:
        return plain("WARN  ", "bold yellow")
    return plain("ok    ", "green") if finding.ok else plain("FAULT ", "bold red")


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
        return _fault(name, error)


def _fault(name: str, error: MemoristError) -> Finding:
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
        # Only the process that has claimed an embedded index may load its collections.
        for collection in store.index.names("") if store.index.claim() else ():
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

    embedder = Embedder(settings.embedder, settings)
    return f"{embedder.name} gives vectors of {len(embedder.probe())} dimensions."


def _model_findings(settings: Settings) -> list[Finding]:
    defaults = dict.fromkeys(AGENT_NAMES, settings.model) | {"describer": settings.vision_model}
    agents_by_model: dict[object, list[str]] = {}
    for agent, model in (defaults | settings.agent_models).items():
        if model is not None:
            agents_by_model.setdefault(model, []).append(agent)
    findings = []
    for model, agents in agents_by_model.items():
        findings.append(_finding("model", partial(_check_model, model, settings)))
        if findings[-1].ok and (notes := _notes_finding(model, agents, settings)):
            findings.append(notes)
    unnamed = "None is named. Search works; notes from messages and written answers need --model."
    return findings or [Finding("model", True, unnamed)]


def _notes_finding(model: object, agents: Sequence[str], settings: Settings) -> Finding | None:
    """Run the screening cases of the model's agents, with the prompts in use, if they have any."""
    from memorist.agents.client.chat import Chat
    from memorist.prompt_tests.screening import failed_cases, screening_cases
    from memorist.prompts import load_prompts

    if not (cases := screening_cases(agents)):
        return None
    # The limit on output stays the user's, since a reply that is cut off fails its case.
    chat = Chat(model, settings.model_copy(update={"transport_attempts": 1}))
    try:
        failed = failed_cases(cases, chat, load_prompts(settings.prompts_dir))
    except MemoristError as error:
        return _fault("notes", error)
    total = counted(len(cases), "prompt case")
    if not failed:
        return Finding("notes", True, f"{chat.name} passes {total} on notes.")
    names = ", ".join(f"{case.agent.name} {case.name}" for case in failed)
    detail = (
        f"{chat.name} fails {len(failed)} of {total} ({names}), so expect it to store false notes "
        "or retire true ones. Name a stronger model with --model, or for these agents in "
        f"MEMORIST_AGENT_MODELS. `memorist prompts test {failed[0].agent.name} --only "
        f"{failed[0].name}` shows a reply."
    )
    return Finding("notes", True, detail, warning=True)


def _check_model(model: object, settings: Settings) -> str:
    from pydantic import BaseModel

    from memorist.agents.client.chat import Chat, Request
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
