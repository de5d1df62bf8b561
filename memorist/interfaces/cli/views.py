"""How hits, answers, notes and receipts look in a terminal."""

from collections import Counter
from collections.abc import Iterable, Sequence

from rich.table import Table
from rich.text import Text

from memorist.domain.notes import Note
from memorist.domain.results import Answer, Hit, Receipt, Usage
from memorist.interfaces.cli.output import console, counted, in_command_terms, plain, say
from memorist.interfaces.deeds import deed


def show_rows(rows: Iterable[tuple[Text, Text]]) -> None:
    """Each text hangs beside its label. A pipe gets lines that are not wrapped, for grep."""
    grid = Table.grid(padding=(0, 2))
    grid.add_column(no_wrap=True)
    grid.add_column(overflow="fold")
    for label, text in rows:
        if console.is_terminal:
            grid.add_row(label, text)
        else:
            hanging = text.plain.replace("\n", "\n" + " " * (len(label) + 2))
            say(f"{label.plain}  {hanging}")
    if grid.row_count:
        console.print(grid)


def show_hits(hits: Sequence[Hit], *, why: bool = False, whose: bool = False) -> None:
    def text(hit: Hit) -> Text:
        mark = f"({hit.user_id}/{hit.namespace}) " if whose else ""
        return Text.assemble(plain(mark, "magenta"), hit_text(hit, why))

    width = len(f"[{len(hits)}]")
    show_rows(
        (plain(f"{f'[{number}]':>{width}} {day_of(hit):10}", "cyan"), text(hit))
        for number, hit in enumerate(hits, 1)
    )


def day_of(hit: Hit) -> str:
    return hit.at.date().isoformat() if hit.time_known else "undated"


def show_answer(answer: Answer, *, whose: bool = False) -> None:
    """Evidence that stands in for an answer is shown once, as evidence."""
    if answer.generated or not answer.citations:
        say(answer.text, "yellow" if answer.abstained else "bold")
    show_hits(answer.citations, whose=whose)


def show_notes(notes: Sequence[Note], *, ids: bool = False) -> None:
    show_rows(
        (
            plain(f"{note.stated_at:%Y-%m-%d}", "cyan"),
            plain(note.text) + plain(f"  ({_about(note)})" if ids else "", "dim"),
        )
        for note in notes
    )


def _about(note: Note) -> str:
    return ", ".join(filter(None, [note.kind, note.category, note.id]))


def note_changes(receipt: Receipt) -> str:
    changes = {"added": receipt.added, "merged": receipt.merged, "superseded": receipt.superseded}
    counts = ", ".join(f"{len(entries):,} {name}" for name, entries in changes.items() if entries)
    return f"Notes: {counts}." if counts else ""


def show_receipt(receipt: Receipt, noun: str = "message") -> None:
    say(f"Stored {counted(len(receipt.stored), noun)}. {note_changes(receipt)}".rstrip())
    show_skipped(receipt)
    show_usage(receipt.usage)


def show_skipped(receipt: Receipt) -> None:
    skipped: Counter[str] = Counter()
    for entry in receipt.skipped:
        skipped[entry.reason] += entry.count
    for reason, count in skipped.items():
        say(f"Skipped {count:,}: {reason}", "dim")
    for reason, count in Counter(entry.reason for entry in receipt.undated).items():
        say(f"Stored {count:,} with no date: {reason}", "dim")
    for reason, count in Counter(entry.reason for entry in receipt.masked).items():
        say(f"In {count:,}, {reason}", "dim")


def show_usage(usage: Usage) -> None:
    if usage.calls:
        tokens = f"{usage.input_tokens:,} tokens in, {usage.output_tokens:,} out"
        rejected = f", {usage.bad_replies:,} rejected" if usage.bad_replies else ""
        say(f"{counted(usage.calls, 'model call')}{rejected}; {tokens}.", "dim")


def unfinished(receipt: Receipt) -> str | None:
    """What to tell the user if a write left work undone."""
    if not receipt.failed:
        return None
    reason = in_command_terms(receipt.failed[0].reason.rstrip("."))
    advice = reason if "`memorist flush" in reason else f"{reason}. `memorist flush` tries again"
    return f"The text is stored and searchable, but the work on it is unfinished: {advice}."


def hit_text(hit: Hit, why: bool) -> Text:
    author = (
        "note" if hit.layer == "note" else hit.speaker or deed(hit.kind, hit.metadata) or hit.kind
    )
    title = None if hit.title == hit.text else hit.title
    about = ", ".join(filter(None, [author, title, hit.place]))
    text = Text.assemble(plain(f"{about}: ", "dim"), plain(hit.text))
    if hit.superseded:
        text.append("  (superseded)", "yellow")
    if why:
        shares = " + ".join(f"{signal} {share:.2f}" for signal, share in hit.why.items())
        score = f"  score {hit.score:.2f} = {shares}" if shares else ""
        text.append(plain(f"\n{hit.id}{score}", "dim"))
    return text
