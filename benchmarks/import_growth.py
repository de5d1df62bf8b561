"""How an import's time and memory grow with the file: ratios at ten times the size.

    python -m benchmarks.import_growth [--size N] [--format SUFFIX]... [--store]

A ratio of 10 is growth as fast as the file. Files are only read, unless `--store` is given.
"""

import io
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated

import docx
import typer
from openpyxl import Workbook

from memorist import Memory
from memorist.domain.results import Receipt
from memorist.domain.settings import Settings
from memorist.importers.base import Options
from memorist.importers.driver import Importer
from tests.support.data.mail import pdf

HEADER = ("Date Processed", "Description", "Payee", "Amount")


def entries(count: int) -> list[tuple[datetime, str, str, float]]:
    start = datetime(2015, 1, 13)
    return [
        (start + timedelta(minutes=97 * n), f"Card payment {n}", f"Shop {n % 40}", n / 4)
        for n in range(count)
    ]


def lines(template: str, header: str = "") -> Callable[[int], bytes]:
    return lambda count: (header + "".join(template.format(*e) for e in entries(count))).encode()


def workbook(count: int) -> bytes:
    book = Workbook()
    for row in (HEADER, *entries(count)):
        book.worksheets[0].append(row)
    book.save(stream := io.BytesIO())
    return stream.getvalue()


def word(count: int) -> bytes:
    document = docx.Document()
    last = document.add_paragraph()
    for _, text, shop, _ in entries(count):
        last.insert_paragraph_before(f"{text} at {shop}.")
    document.save(stream := io.BytesIO())
    return stream.getvalue()


FILES: dict[str, Callable[[int], bytes]] = {
    "csv": lines("{:%d.%m.%Y},{},{},{:.2f}\n", ",".join(HEADER) + "\n"),
    "xlsx": workbook,
    "txt": lines("[{0:%d/%m/%Y, %H:%M:%S}] {2}: {1}\r\n"),
    "ics": lines("BEGIN:VEVENT\nDTSTART:{:%Y%m%dT%H%M%S}\nSUMMARY:{}\nLOCATION:{}\nEND:VEVENT\n"),
    "vcf": lines("BEGIN:VCARD\nVERSION:3.0\nFN:{1}\nORG:{2}\nEND:VCARD\n"),
    "docx": word,
    "pdf": lambda count: pdf(*(entry[1] for entry in entries(count // 10))),
}


def run(path: Path, store: bool) -> float:
    """Import the file, and return the seconds of processor time that it took."""
    start = time.process_time()
    if store:
        with tempfile.TemporaryDirectory() as folder, Memory(folder) as memory:
            receipt = memory.import_files(path, user_id="ana")
    else:
        receipt = Importer(lambda *_: Receipt(), Options(Settings(), UTC, "ana")).run([path])
    if receipt.failed:
        raise SystemExit(receipt.failed[0].reason)
    return time.process_time() - start


def measure(path: Path, store: bool) -> tuple[float, int]:
    """The time, and Python's peak memory in a second run, since tracing slows it."""
    seconds = run(path, store)
    tracemalloc.start()
    run(path, store)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak


def main(
    size: Annotated[int, typer.Option(help="Entries in the smaller file.")] = 5_000,
    formats: Annotated[list[str] | None, typer.Option("--format")] = None,
    store: Annotated[bool, typer.Option(help="Also embed and store the records.")] = False,
) -> None:
    with tempfile.TemporaryDirectory() as folder:
        for suffix in formats or FILES:
            path, results = Path(folder) / f"file.{suffix}", []
            # The first run loads the libraries.
            for count in (20, size, 10 * size):
                path.write_bytes(FILES[suffix](count))
                results.append(measure(path, store))
            (seconds, peak), (more_seconds, higher_peak) = results[1:]
            print(
                f"{suffix:5} time x{more_seconds / seconds:.1f}, memory x{higher_peak / peak:.1f} "
                f"({seconds:.1f} s and {peak / 1e6:.1f} MB at {size:,})"
            )


if __name__ == "__main__":
    typer.run(main)
