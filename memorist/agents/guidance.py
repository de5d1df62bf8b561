"""Adding the app's `instructions` and profile fields to the prompts of the agents of notes."""

from dataclasses import replace

from memorist.domain.settings import Settings
from memorist.prompts import Prompt

# The verifier is left out: whether a note is true does not depend on the app.
_INSTRUCTED = ("extractor", "router", "linker", "evolver", "labeller")
_INSTRUCTIONS = (
    "The app's developer gives these instructions. On what is worth noting and how to word it, "
    "they come before all else, on a second reading too. The rules on truth, quotes and the "
    "reply's form still hold.\n"
)
_FIELDS = (
    "The app keeps these fields about the user. Whenever a message gives, changes or ends one, "
    "write a fact for that field alone; for a list, one for each item.\n"
)


def with_guidance(agent: str, prompt: Prompt, settings: Settings) -> Prompt:
    """Return the prompt with what the settings add to it, which may be nothing."""
    told = settings.instructions.strip()
    instructions = _INSTRUCTIONS + told if told and agent in _INSTRUCTED else ""
    fields = ""
    if agent == "extractor" and settings.profile_fields:
        lines = (f"- {f.name}: {f.description}".rstrip(": ") for f in settings.profile_fields)
        fields = _FIELDS + "\n".join(lines)
    # Notes on items are made from the catalogue alone.
    sections = {
        name: section if name == "items" else replace(section, addition=instructions)
        for name, section in prompt.sections.items()
    }
    return replace(prompt, addition=f"{fields}\n\n{instructions}".strip(), sections=sections)
