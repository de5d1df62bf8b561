"""What the middleware and nodes ask `context` for, and where they put it in a prompt."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC
from typing import Any

from langchain_core.messages import BaseMessage, ChatMessage, HumanMessage, SystemMessage

from memorist.domain import checks
from memorist.domain.blocks import EVIDENCE_TAG, PROFILE_TAG, block
from memorist.domain.errors import InvalidInputError
from memorist.domain.settings import Settings
from memorist.domain.times import read_zone
from memorist.interfaces.turns import appended, prepended
from memorist.memory import SearchOptions
from memorist.retrieval.filters import read_filters

_SLOT = "{context}"
FILTERS = [name for name in SearchOptions.__annotations__ if name not in ("namespace", "also_read")]


@dataclass(frozen=True)
class Prompting:
    """It is checked when made, since a fault during a run only leaves the model without memory."""

    max_tokens: int
    profile: bool
    filters: Mapping[str, Any]
    template: str

    @classmethod
    def read(
        cls, max_tokens: object, profile: object, filters: object, template: object
    ) -> "Prompting":
        return cls(
            checks.read_count(max_tokens, "max_tokens"),
            checks.read_flag(profile, "profile"),
            _read_filters({} if filters is None else filters),
            _read_template(_SLOT if template is None else template),
        )

    def worded(self, evidence: str) -> str:
        """Fill the template. Its words go inside the block's tags, so they are never stored."""
        if not evidence:
            return ""
        lines = evidence.removeprefix(f"<{EVIDENCE_TAG}>\n").removesuffix(f"\n</{EVIDENCE_TAG}>")
        return block(EVIDENCE_TAG, [self.template.replace(_SLOT, lines)])


def with_profile(messages: Sequence[BaseMessage], profile: str) -> list[BaseMessage]:
    """End the leading system message with the profile. Many chat templates allow only one."""
    if not profile:
        return list(messages)
    if not messages or not is_system(messages[0]):
        return [SystemMessage(profile), *messages]
    first, *rest = messages
    return [first.model_copy(update={"content": appended(first.content, profile)}), *rest]


def with_evidence(messages: Sequence[BaseMessage], evidence: str) -> list[BaseMessage]:
    """Begin the last user message with the evidence, so that all before it can stay in a cache."""
    shown = list(messages)
    if not evidence:
        return shown
    places = [i for i, message in enumerate(shown) if is_users(message) or is_summary(message)]
    if not places:
        after_system = next((i for i, m in enumerate(shown) if not is_system(m)), len(shown))
        return [*shown[:after_system], HumanMessage(evidence), *shown[after_system:]]
    said = shown[places[-1]]
    shown[places[-1]] = said.model_copy(update={"content": prepended(said.content, evidence)})
    return shown


def is_system(message: BaseMessage) -> bool:
    by_role = isinstance(message, ChatMessage) and message.role in ("system", "developer")
    return by_role or isinstance(message, SystemMessage)


def is_users(message: BaseMessage) -> bool:
    by_role = isinstance(message, ChatMessage) and message.role == "user"
    return by_role or isinstance(message, HumanMessage)


def is_summary(message: BaseMessage) -> bool:
    """LangChain puts a model's summary of the history in a message of the user's."""
    return message.additional_kwargs.get("lc_source") == "summarization"


def _read_filters(filters: object) -> dict[str, Any]:
    if not isinstance(filters, Mapping) or not set(filters) <= set(FILTERS):
        raise InvalidInputError(
            f"filters must be a dict with no keys but {', '.join(FILTERS)}. The user, the "
            "namespace and also_read are options of their own."
        )
    zone = UTC if filters.get("timezone") is None else read_zone(filters["timezone"])
    read = read_filters(filters, zone, Settings.model_construct())
    # Either may be an iterator, which only the first turn could read.
    return {**filters, "kinds": read.kinds, "categories": read.categories}


def _read_template(template: object) -> str:
    if not isinstance(template, str) or re.findall(r"\{\w+\}", template) != [_SLOT]:
        raise InvalidInputError(
            f"template must be text with {_SLOT} once, where the evidence goes, and no other "
            "placeholder. The profile goes in the system message."
        )
    if re.search(f"</?({EVIDENCE_TAG}|{PROFILE_TAG})>", template):
        raise InvalidInputError("template is put inside Memorist's tags. Take them out of it.")
    return template
