"""Markdown and plain text."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import Any

from memorist.importers.base import ImportFile, Item, Options, Skipped
from memorist.importers.documents.sections import (
    Document,
    Section,
    document_items,
)
from memorist.importers.spelled_times import is_blank, read_times

_MARKDOWN = {".md", ".markdown", ".mdown", ".mdx"}
_PLAIN = {".txt", ".text", ".rst"}
_FRONT_MATTER = re.compile(r"\s*---[ \t]*\n(.*?)\n(?:---|\.\.\.)[ \t]*(?:\n|\Z)", re.DOTALL)
_ENTRY_START = re.compile(r"\n(?=[^\s#-])")
_TIME_KEYS = ("date", "created", "created_at", "published", "updated", "modified")


def matches(file: ImportFile) -> bool:
    return file.suffix in _MARKDOWN | _PLAIN


def read(file: ImportFile, options: Options) -> Iterator[Item]:
    text = file.text.replace("\0", "")
    if not text.strip():
        yield Skipped("", "an empty file")
        return
    stated, body = _front_matter(text)
    title, sections = _outline(body) if file.suffix in _MARKDOWN else ("", [Section("", body)])
    title = ", ".join(_values(stated.pop("title", ""))) or title or PurePosixPath(file.name).stem
    people = _labels(stated.pop("author", "")) + _labels(stated.pop("authors", ""))
    tags = [tag.lstrip("#") for tag in _labels(stated.pop("tags", ""))]
    at = None
    if key := next((key for key in _TIME_KEYS if not is_blank(_line(stated.get(key)))), None):
        [at] = read_times([_line(stated[key])], options.zone, options.date_order)
        if at is None:
            yield Skipped(key, f"{_line(stated[key])!r} is not a date, so the time is unknown")
        else:
            del stated[key]
    if others := [f"{name}: {_line(value)}" for name, value in stated.items() if _line(value)]:
        sections.insert(0, Section("", "\n".join(others)))
    yield from document_items(file, Document(title, sections, at, people, tags), options)


def _front_matter(text: str) -> tuple[dict[str, Any], str]:
    """What is not a YAML mapping stays in the text."""
    if not (found := _FRONT_MATTER.match(text)):
        return {}, text
    import yaml

    try:
        stated = _yaml(found[1])
    except yaml.YAMLError:
        # Typed by hand, a value with a colon in it is seldom quoted. It spoils no other key.
        stated = {}
        for entry in _ENTRY_START.split(found[1]):
            try:
                own = _yaml(entry) or {}
            except yaml.YAMLError:
                key, colon, value = entry.partition(": ")
                own = {key: " ".join(value.split())} if colon else None
            if not isinstance(own, dict):
                return {}, text
            stated |= own
    if not isinstance(stated, dict):
        return {}, text
    return {key.strip().lower(): value for key, value in stated.items()}, text[found.end() :]


def _yaml(text: str) -> Any:
    """Every value as it was typed. Text with aliases, which expand without bound, stays text."""
    import yaml

    if any(isinstance(token, yaml.AliasToken) for token in yaml.scan(text)):
        return text
    return yaml.load(text, yaml.BaseLoader)


def _values(value: Any) -> list[str]:
    if isinstance(value, dict):
        return [f"{key}: {_line(each)}" for key, each in value.items()]
    if isinstance(value, list):
        return [text for each in value for text in _values(each)]
    return [value.strip()] if value and value.strip() else []


def _line(value: Any) -> str:
    return ", ".join(_values(value))


def _labels(value: Any) -> list[str]:
    return _values(re.split("[,;]", value) if isinstance(value, str) else value)


def _outline(text: str) -> tuple[str, list[Section]]:
    """The title, which is a top heading that opens the text, and a section for each heading."""
    from markdown_it import MarkdownIt

    tokens = MarkdownIt().disable("inline").parse(text)
    lines = text.split("\n")
    title, start, body_start = "", 0, 0
    path: dict[str, str] = {}
    sections = []
    for index, token in enumerate(tokens):
        if token.type != "heading_open" or token.level or not token.map:
            continue
        # A heading with nothing under it goes with the next.
        if "".join(lines[body_start : token.map[0]]).strip():
            sections.append(
                Section(" > ".join(path.values()), "\n".join(lines[start : token.map[0]]))
            )
            start = token.map[0]
        body_start, heading = token.map[1], " ".join(tokens[index + 1].content.split())
        path = {level: name for level, name in path.items() if level < token.tag}
        if index == 0 and token.tag == "h1":
            title = heading
        else:
            path[token.tag] = heading
    return title, [*sections, Section(" > ".join(path.values()), "\n".join(lines[start:]))]
