"""Reading, checking and filling prompts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.files import read_text_file
from memorist.domain.settings import AGENT_NAMES

DIVIDER = "--- input ---"
_DIVIDER = re.compile(r"^[ \t]*--- input ---[ \t]*$", re.MULTILINE | re.IGNORECASE)
# Only a bare name in braces counts, so JSON examples need no escaping.
_PLACEHOLDER = re.compile(r"\{\s*([A-Za-z_][\w.-]*)\s*\}")


@dataclass(frozen=True)
class Prompt:
    text: str
    instructions: str
    template: str

    @property
    def hash(self) -> str:
        return digest(self.instructions, self.template, size=6)

    def fill(self, values: Mapping[str, str]) -> tuple[str, str]:
        """The system and user message. One pass, so braces in stored text stay text."""
        system, user = (
            _PLACEHOLDER.sub(lambda match: values[match[1]], part).strip()
            for part in (self.instructions, self.template)
        )
        return system, user


@cache
def shipped_text(agent: str) -> str:
    return Path(__file__).with_name(f"{agent}.txt").read_text(encoding="utf-8")


def parse_prompt(agent: str, text: str, origin: str) -> Prompt:
    """A text with neither divider nor placeholders replaces the instructions alone."""
    shipped_template = _DIVIDER.split(shipped_text(agent))[1]
    allowed = set(_PLACEHOLDER.findall(shipped_template))
    used = set(_PLACEHOLDER.findall(text))
    parts = _DIVIDER.split(text, maxsplit=1)
    listed = ", ".join(f"{{{name}}}" for name in sorted(allowed))
    if not text.strip():
        raise InvalidInputError(f"{origin} is empty. Write a prompt there, or remove it.")
    if unknown := used - allowed:
        raise InvalidInputError(
            f"{origin} has the unknown placeholder {{{min(unknown)}}}. The {agent} takes {listed}."
        )
    if len(parts) == 1 and not used:
        parts.append(shipped_template)
    elif missing := allowed - used:
        raise InvalidInputError(
            f"{origin} lacks the placeholder {{{min(missing)}}}. The {agent} needs {listed}."
        )
    instructions, template = parts if len(parts) == 2 else ("", text)
    return Prompt(text, instructions.strip(), template.strip())


def load_prompts(folder: Path | None) -> dict[str, Prompt]:
    """Every agent's prompt: `AGENT.txt` from the folder if it is there, else the shipped one."""
    prompts: dict[str, Prompt] = {
        agent: parse_prompt(agent, shipped_text(agent), f"{agent}.txt") for agent in AGENT_NAMES
    }
    if folder is None:
        return prompts
    try:
        paths = sorted(folder.expanduser().iterdir())
    except OSError as error:
        raise InvalidInputError(
            f"Cannot read prompts_dir {folder}: {error.strerror}. Name a folder, or unset it."
        ) from error
    for path in paths:
        agent = path.stem.lower()
        if agent in prompts and path.suffix.lower() in ("", ".md"):
            raise InvalidInputError(f"{path} would not be read. Rename it to {agent}.txt.")
        if path.suffix.lower() != ".txt" or path.name.startswith("."):
            continue
        if agent not in prompts:
            raise InvalidInputError(
                f"{path} names no agent. Rename it after one of: {', '.join(AGENT_NAMES)}."
            )
        prompts[agent] = parse_prompt(agent, read_text_file(path), str(path))
    return prompts
