"""Tools with which a model uses the memory of the run's user. None takes a user."""

from collections.abc import Callable
from typing import Unpack

from langchain_core.tools import BaseTool, StructuredTool, ToolException

from memorist.domain import checks
from memorist.domain.blocks import defused
from memorist.domain.checks import DEFAULT_NAMESPACE
from memorist.domain.errors import InvalidInputError, NotFoundError
from memorist.domain.results import Context, Receipt
from memorist.interfaces import relayed
from memorist.interfaces.langchain.binding import Binding, Options, Run
from memorist.interfaces.turns import as_query
from memorist.memory import Memory

FORGET_TOOL = "forget_memory"
TOOL_NAMES = frozenset(["search_memory", "save_memory", FORGET_TOOL, "pin_memory", "unpin_memory"])
_OPENING_CHARS = 80


def memory_tools(
    memory: Memory,
    *,
    allow_forget: bool = False,
    allow_pin: bool = False,
    max_tokens: int = 1500,
    profile: bool = True,
    wait: bool = False,
    **options: Unpack[Options],
) -> list[BaseTool]:
    """Make tools with which a model searches and adds to the memory of the run's user.

    Args:
        memory: A `Memory` or a `RemoteMemory`.
        allow_forget: Whether the model may also erase memories.
        allow_pin: Whether the model may also pin memories to the profile, and unpin them.
        max_tokens: The most that one search's result may take.
        profile: Whether a search also gives the user's profile.
        wait: Whether a saved fact becomes a note before the tool returns.
        **options: `user_id`, `namespace`, `mode`, `on_error` and others. See `Options`.

    Returns:
        `search_memory` and `save_memory`; with `allow_forget`, `forget_memory` too; with
        `allow_pin`, `pin_memory` and `unpin_memory`.

    Raises:
        InvalidInputError: An argument or option cannot be used.
    """
    binding = Binding(memory, options)
    checks.read_count(max_tokens, "max_tokens")
    checks.read_flag(allow_forget, "allow_forget")
    checks.read_flag(allow_pin, "allow_pin")
    checks.read_flag(profile, "profile")

    def search_memory(query: str) -> str:
        """Search what the user said in earlier conversations. Ask in plain words."""

        def search(run: Run) -> str:
            found = memory.context(
                as_query(query),
                user_id=run.user_id,
                namespace=run.namespace,
                max_tokens=max_tokens,
                profile=profile,
                **run.narrowed({}),
            )
            if not found.hits:
                return "Nothing is remembered about that."
            parts = [found.profile, found.evidence or "Nothing else is remembered about that."]
            parts += [_ids(found, run)] if allow_forget or allow_pin else []
            return "\n".join(filter(None, parts))

        return _attempt(binding, search, writes=False)

    def save_memory(fact: str) -> str:
        """Save a lasting fact that the user stated, as one sentence that is clear by itself."""
        receipts: list[Receipt] = []

        def save(run: Run) -> str:
            receipt = relayed.add_facts(
                memory,
                [fact],
                user_id=run.user_id,
                namespace=run.namespace,
                wait=wait,
                **run.storing,
            )
            receipts.append(receipt)
            reasons = "; ".join(entry.reason for entry in receipt.skipped)
            return "Saved." if receipt.stored else f"Not saved: {reasons}."

        outcome = _attempt(binding, save, writes=True)
        binding.report_failed(receipts[0])
        return outcome

    def forget_memory(ids: list[str]) -> str:
        """Erase memories for good, only when the user asks. Take their ids from search_memory."""

        def forget(run: Run) -> str:
            erasure = memory.forget(ids, user_id=run.user_id, namespace=run.namespace)
            unknown = f" Unknown ids: {', '.join(erasure.not_found)}." if erasure.not_found else ""
            return f"Erased: {len(set(ids) - set(erasure.not_found))}.{unknown}"

        return _attempt(binding, forget, writes=True)

    def pin_memory(id: str) -> str:
        """Keep a memory in view on every turn, if the user asks. search_memory gives its id."""

        def pin(run: Run) -> str:
            memory.pin(id, user_id=run.user_id, namespace=run.namespace)
            return "Pinned."

        return _attempt(binding, pin, writes=True)

    def unpin_memory(id: str) -> str:
        """Take a memory out of the profile, if the user asks. search_memory gives its id."""

        def unpin(run: Run) -> str:
            memory.unpin(id, user_id=run.user_id, namespace=run.namespace)
            return "Unpinned. It can still be found."

        return _attempt(binding, unpin, writes=True)

    calls: list[Callable[..., str]] = [search_memory, save_memory]
    calls += [forget_memory] if allow_forget else []
    calls += [pin_memory, unpin_memory] if allow_pin else []
    return [StructuredTool.from_function(call, handle_tool_error=True) for call in calls]


def _attempt(binding: Binding, call: Callable[[Run], str], *, writes: bool) -> str:
    """The model is told why a call did nothing. A run with no user is the developer's error."""
    run = binding.run()
    if not run or (writes and not run.writes):
        raise ToolException(f"Memory is {'read-only' if run else 'off'} now. Nothing was done.")
    try:
        return call(run)
    except Exception as error:
        binding.report(error, "A memory tool failed")
        # Other errors may name the app's files and servers.
        is_the_calls = isinstance(error, InvalidInputError | NotFoundError)
        told = defused(str(error)) if is_the_calls else "Memory is unavailable."
        raise ToolException(told) from error


def _ids(found: Context, run: Run) -> str:
    """The tools change only the user's own memory, where a shared hit's id may name another."""
    own = (run.user_id, run.namespace or DEFAULT_NAMESPACE)
    hits = [hit for hit in found.hits if (hit.user_id, hit.namespace) == own]
    openings = {hit.id: " ".join(hit.text[:_OPENING_CHARS].split()) for hit in hits}
    return defused("\n".join(["Their ids:", *(f"{id}: {text}" for id, text in openings.items())]))
