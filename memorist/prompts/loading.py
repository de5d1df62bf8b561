"""Reading, checking and filling prompts."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from memorist.domain.checks import digest
from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import read_text_file
from memorist.domain.settings import AGENT_NAMES

DIVIDER = "--- input ---"
_DIVIDER = re.compile(r"^[ \t]*--- input ---[ \t]*$", re.MULTILINE | re.IGNORECASE)
# What follows such a line, up to the next or the input, instructs one of the agent's other tasks.
_SECTION = re.compile(
    r"^--- (items|interactions|notes) ---[ \t]*$(.*?)(?=^[ \t]*--- \w+ ---|\Z)",
    re.MULTILINE | re.DOTALL,
)
# A section has the agent's input, unless it has its own after such a line.
_SECTION_DIVIDER = re.compile(r"^[ \t]*--- \w+ input ---[ \t]*$", re.MULTILINE)
# Only a bare name in braces counts, so JSON examples need no escaping.
_PLACEHOLDER = re.compile(r"\{\s*([A-Za-z_][\w.-]*)\s*\}")


@dataclass(frozen=True)
class Prompt:
    text: str
    instructions: str
    template: str
    sections: Mapping[str, "Prompt"] = field(default_factory=dict)
    addition: str = ""
    """The app's own text, which follows the instructions and has no placeholders."""

    @property
    def hash(self) -> str:
        added = [self.addition] if self.addition else []
        return digest(self.instructions, self.template, *added, size=6)

    @property
    def placeholders(self) -> list[str]:
        return list(dict.fromkeys(_PLACEHOLDER.findall(f"{self.instructions}\n{self.template}")))

    def fill(self, values: Mapping[str, str]) -> tuple[str, str]:
        """The system and user message. One pass, so braces in stored text stay text."""
        system, user = (
            _PLACEHOLDER.sub(lambda match: values[match[1]], part).strip()
            for part in (self.instructions, self.template)
        )
        return f"{system}\n\n{self.addition}".strip(), user


@cache
def shipped_text(agent: str) -> str:
    return Path(__file__).with_name(f"{agent}.txt").read_text(encoding="utf-8")


def shipped_cases(agent: str) -> Path:
    return Path(__file__).with_name("cases") / f"{agent}.jsonl"


def parse_prompt(agent: str, text: str, origin: str) -> Prompt:
    """Read a prompt. A section that the text lacks, or leaves empty, is the shipped one."""
    shipped, template = _sections(shipped_text(agent)), _DIVIDER.split(shipped_text(agent))[1]
    own = {name: body for name, body in _sections(text).items() if body.strip()}
    sections = {
        name: _parsed(agent, own.get(name, body), origin, [*_DIVIDER.split(body)[1:], template][0])
        for name, body in shipped.items()
    }
    main = _parsed(agent, _SECTION.sub("", text) if shipped else text, origin, template)
    return Prompt(text, main.instructions, main.template, sections)


def _sections(text: str) -> dict[str, str]:
    return {name: _SECTION_DIVIDER.sub(DIVIDER, body) for name, body in _SECTION.findall(text)}


def _parsed(agent: str, text: str, origin: str, shipped_template: str) -> Prompt:
    """A text with neither divider nor placeholders replaces the instructions alone."""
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
            f"{origin} lacks the placeholder {{{min(missing)}}}. The {agent} needs {listed}. "
            "If it was made for an earlier release, upgrade it: run `memorist prompts eject` into "
            "a new folder, and carry your changes over (see CHANGELOG.md)."
        )
    instructions, template = parts if len(parts) == 2 else ("", text)
    return Prompt(text, instructions.strip(), template.strip())


def load_prompts(folder: Path | None) -> dict[str, Prompt]:
    """Every agent's prompt: `AGENT.txt` from the folder if it is there, else the shipped one."""
    prompts: dict[str, Prompt] = {
        agent: parse_prompt(agent, shipped_text(agent), f"{agent}.txt") for agent in AGENT_NAMES
    }
    for agent, path in override_files(folder).items():
        prompts[agent] = parse_prompt(agent, read_text_file(path), str(path))
    return prompts


def override_files(folder: Path | None) -> dict[str, Path]:
    files = {}
    for path in files_in(folder):
        agent = path.stem.lower()
        if agent in AGENT_NAMES and path.suffix.lower() in ("", ".md"):
            raise InvalidInputError(f"{path} would not be read. Rename it to {agent}.txt.")
        if path.suffix.lower() == ".txt":
            files[agent_of(path)] = path
    return files


def files_in(folder: Path | None) -> list[Path]:
    """What a folder of overrides holds, less hidden files."""
    try:
        paths = sorted(folder.expanduser().iterdir()) if folder else []
    except OSError as error:
        raise InvalidInputError(
            f"Cannot read prompts_dir {folder}: {error.strerror}. Name a folder, or unset it."
        ) from error
    return [path for path in paths if not path.name.startswith(".")]


def agent_of(path: Path) -> str:
    if path.stem.lower() not in AGENT_NAMES:
        raise InvalidInputError(
            f"{path} names no agent. Rename it after one of: {', '.join(AGENT_NAMES)}."
        )
    return path.stem.lower()
