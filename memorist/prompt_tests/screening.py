"""A few shipped cases that show quickly whether a model can be trusted with notes."""

from collections.abc import Collection, Mapping

from memorist.agents.client.chat import Chat
from memorist.prompt_tests.cases import Case, gather_cases
from memorist.prompt_tests.trials import run_case
from memorist.prompts import Prompt

# To fail one of these is to store a false note, keep an outdated one, or retire a true one.
SCREENING_CASES = {
    "extractor": ("wish-and-joke", "ended"),
    "linker": ("both-true", "another-person"),
    "verifier": ("note-not-a-fact", "replacements"),
}


def screening_cases(agents: Collection[str]) -> list[Case]:
    """The screening cases of these agents. Most agents have none."""
    return [
        case
        for agent, names in SCREENING_CASES.items()
        if agent in agents
        for case in gather_cases(agent, None, only=names)
    ]


def failed_cases(cases: list[Case], chat: Chat, prompts: Mapping[str, Prompt]) -> list[Case]:
    """Run the cases, and return those that fail. An outage raises `ModelError`."""
    return [case for case in cases if not run_case(case, chat, prompts[case.agent.name]).passed]
