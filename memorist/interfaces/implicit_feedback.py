"""Learning from which of the injected memories a reply used, off the chat's path."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from memorist.domain.errors import StoreError
from memorist.domain.results import Context
from memorist.text.terms import terms

if TYPE_CHECKING:
    from memorist.memory import Memory

_LANGUAGES = ("en",)
_LEAST_SHARED, _LEAST_SHARE = 2, 0.25
# One at a time, so that learning never takes more than one thread from the chats.
_learner = ThreadPoolExecutor(1, thread_name_prefix="memorist-learner")


def used_memories(context: Context, question: str, reply: str) -> tuple[list[str], list[str]]:
    """Return the ids of the evidence that a reply drew on, and of the rest.

    A hit was used if the reply has a fair share of the words that only that hit could have given.
    """
    hits = [hit for hit in context.hits if hit.text[:40] not in context.profile]
    said = set(terms(reply, _LANGUAGES)) - set(terms(f"{question} {context.profile}", _LANGUAGES))
    words = {hit.id: set(terms(hit.text, _LANGUAGES)) for hit in hits}
    shared = {id: len(own & said) for id, own in words.items()}
    used = [
        id
        for id, count in shared.items()
        if count >= _LEAST_SHARED
        and count >= _LEAST_SHARE * min(len(words[id]), len(said))
        and 2 * count > max(shared.values())
    ]
    return used, [id for id in words if not shared[id]]


def learn_from_reply(
    memory: "Memory",
    context: Context,
    question: str,
    replies: Sequence[str],
    report: Callable[[Exception], object],
    **whose: Any,
) -> None:
    """Teach the user's reranker in the background. `report` hears of a fault."""

    def learn() -> None:
        useful, useless = used_memories(context, question, "\n".join(replies))
        try:
            if useful and useless and question.strip():
                memory.feedback(question, useful=useful, useless=useless, inferred=True, **whose)
        except Exception as error:
            # An app may close its memory as soon as the turn is stored.
            if not (isinstance(error, StoreError) and "is closed" in str(error)):
                report(error)

    _learner.submit(learn)
