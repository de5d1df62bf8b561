"""How sources, versions and links look in a terminal."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime

from rich.text import Text

from memorist.domain.notes import Link, Note
from memorist.domain.results import Pending
from memorist.domain.sources import MESSAGE, Source
from memorist.interfaces.cli.output import counted, in_command_terms, plain, say
from memorist.interfaces.cli.views import show_rows
from memorist.interfaces.deeds import deed

_EXCERPT_CHARS = 300
# What a version shows when its text is that of the one before.
_REVISABLE = ("keywords", "tags", "context", "importance", "reinforcement", "merged_into")


@dataclass
class Account:
    """All that `why` says of a note. `linked` has the notes at the links' ends, by id."""

    note: Note
    sources: list[Source]
    versions: list[Note]
    links: list[Link]
    linked: dict[str, Note]


def show_account(account: Account) -> None:
    note = account.note
    say(note.text, "bold")
    about = f"{note.subject}: {note.attribute}" if note.subject and note.attribute else ""
    corrected = "corrected" if note.corrected else ""
    say(_joined(note.id, note.kind, note.type.replace("_", " "), about, corrected), "dim")
    if note.superseded:
        successor = account.linked.get(note.superseded_by or "")
        say(f"Superseded by: {successor.text if successor else note.superseded_by}", "yellow")
    say("\nSources", "bold")
    show_rows((_when(source.time), _evidence(source, note)) for source in account.sources)
    say("\nVersions", "bold")
    show_versions(account.versions)
    if account.links:
        say("\nLinks", "bold")
        show_links(account.links, account.linked, note.id)


def show_sources(sources: Sequence[Source]) -> None:
    show_rows(
        (_when(source.time), _said(source, source.content) + plain(f"  ({source.id})", "dim"))
        for source in sources
    )


def show_versions(versions: Sequence[Note]) -> None:
    rows = []
    latest: dict[str, Note] = {}
    for note in versions:
        before, latest[note.id] = latest.get(note.id), note
        text = plain(_revision(before, note) or note.text)
        if note.superseded:
            text.append("  (superseded)", "yellow")
        made = f"{note.change} by {note.model}" if note.model else note.change
        text.append(plain(f"\n{note.id} v{note.version}, {made}", "dim"))
        rows.append((_when(note.effective_at), text))
    show_rows(rows)


def show_links(links: Sequence[Link], notes: Mapping[str, Note], own_id: str) -> None:
    rows = []
    for link in links:
        outward = notes[link.from_id].id == own_id
        other = notes[link.to_id if outward else link.from_id]
        relation = link.relation.replace("_", " ")
        if link.relation == "supersedes":
            label = "replaces" if outward else "replaced by"
        else:
            label = f"{relation}, {'to' if outward else 'from'}"
        rows.append((label, plain(other.text) + plain(f"\n{other.id}, {link.reason}", "dim")))
    _show_labelled(rows)


def show_fields(found: Source | Note) -> None:
    fields = found.model_dump(mode="json")
    _show_labelled(
        [
            (name, plain(_value(value)))
            for name, value in fields.items()
            if value not in (None, "", [], {})
        ]
    )


def show_pending(items: Sequence[Pending]) -> None:
    rows = []
    for item in items:
        tried = f" after {counted(item.attempts, 'attempt')}" if item.attempts else ""
        reason = in_command_terms(item.reason)
        rows.append((item.id, plain(f"{item.stage}, {item.state}{tried}: {reason}")))
    _show_labelled(rows)


def _show_labelled(rows: Sequence[tuple[str, Text]]) -> None:
    width = max(len(label) for label, _ in rows)
    show_rows((plain(label.ljust(width), "cyan"), text) for label, text in rows)


def _evidence(source: Source, note: Note) -> Text:
    quotes = [quote.text.strip() for quote in note.quotes if quote.source_id == source.id]
    opening = source.content[:_EXCERPT_CHARS] + "…" * (len(source.content) > _EXCERPT_CHARS)
    session = f"session {source.session_id}" if source.session_id else ""
    said = _said(source, f'"{" … ".join(quotes) or opening}"')
    return said + plain(f"\n{_joined(source.id, session)}", "dim")


def _revision(before: Note | None, note: Note) -> str:
    """What changed, unless it is the text."""
    if before is None or before.text != note.text:
        return ""
    changed = [name for name in _REVISABLE if getattr(before, name) != getattr(note, name)]
    parts = [f"{name.replace('_', ' ')}: {_value(getattr(note, name))}" for name in changed]
    if gained := len(set(note.source_ids) - set(before.source_ids)):
        parts.insert(0, counted(gained, "more source"))
    return "; ".join(parts)


def _said(source: Source, text: str) -> Text:
    what = deed(source.kind, source.metadata) or source.kind
    author = source.author if source.kind == MESSAGE else source.speaker or what
    return Text.assemble(plain(f"{author}: ", "dim"), plain(text))


def _value(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_value, value)) or "none"
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _when(moment: datetime) -> Text:
    return plain(f"{moment:%Y-%m-%d %H:%M}", "cyan")


def _joined(*parts: str) -> str:
    return ", ".join(filter(None, parts))
