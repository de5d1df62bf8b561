"""Measures the memory that a large mbox takes, on Linux.

python -m tests.support.data.large_mailbox import 1000  # megabytes, mostly attachments, stored
python -m tests.support.data.large_mailbox read 100000  # small messages, only read
"""

import base64
import random
import re
import sys
import tempfile
import time
from pathlib import Path

from memorist import Memory
from tests.support.data.mail import ENVELOPE, mail, mbox, pdf, read_paths

MB = 1_000_000
_WORDS = re.findall(r"\w+", "hotel train dinner invoice friday garden ticket doctor rent " * 2)
# Base64 of a multiple of three bytes can be repeated.
_NOISE = base64.encodebytes(random.Random(0).randbytes(57 * 1300))


def said(number, words):
    return f"Note {number}: " + " ".join(random.Random(number).choices(_WORDS, k=words))


def write_with_attachment(file, number, size):
    message = mail(said(number, 40), files=[("clip.mp4", b"HERE!!")], Subject=f"Trip {number}")
    before, after = message.split(base64.encodebytes(b"HERE!!"))
    file.write(ENVELOPE + before)
    file.writelines(_NOISE for _ in range(size // len(_NOISE)))
    file.write(after + b"\n")


def write_heavy(file, megabytes):
    """Three attachments are 45% of it, and one PDF is 5%. The rest are 1 MB each, or invoices."""
    for number, share in enumerate((0.25, 0.1, 0.1)):
        write_with_attachment(file, number, int(megabytes * MB * share))
    scan = pdf("Deed of sale", padding=random.Random(1).randbytes(megabytes * MB // 27))
    file.write(mbox(mail(files=[("deed.pdf", scan)])))
    number = 4
    while file.tell() < megabytes * MB:
        write_with_attachment(file, number, MB)
        file.write(mbox(mail(said(number, 40), files=[("bill.pdf", pdf(f"Total {number}.50"))])))
        number += 2
    return number


def write_small(file, count):
    """Threads of four, newest first, in which each reply quotes the message before it."""
    for number in reversed(range(count)):
        headers = f"From: ana@example.org\nSubject: Plan {number // 4}\nMessage-ID: <{number}@x>\n"
        headers += f"Date: Tue, 07 May 2024 10:0{number % 4}:00 +0100\n"
        body = said(number, 60)
        if number % 4:
            headers += f"References: <{number - number % 4}@x> <{number - 1}@x>\n"
            body += f"\n\n> {said(number - 1, 60)}"
        file.write(mbox(f"{headers}\n{body}\n".encode()))
    return count


def megabytes_of(name):
    return int(re.search(rf"{name}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024 / MB


def measure(mode, size, folder):
    path, counts = folder / "large.mbox", []
    with path.open("wb") as file:
        written = (write_heavy if mode == "import" else write_small)(file, size)
    with Memory(folder / "store") as memory:
        if mode == "import":
            memory.add_records([{"text": "This loads the embedder."}], user_id="ben")
        # Resets the peak.
        Path("/proc/self/clear_refs").write_text("5")
        idle, start = megabytes_of("VmRSS"), time.process_time()
        if mode == "import":
            receipt = memory.import_files(path, user_id="ana")
            counts.append(len(receipt.stored))
        else:
            _, receipt = read_paths(path, add=lambda batch: counts.append(len(batch)))
        print(
            f"{path.stat().st_size / MB:.0f} MB, {sum(counts)} of {written} messages, "
            f"{len(receipt.failed)} failed, {time.process_time() - start:.0f} CPU s; idle "
            f"{idle:.0f} MB, peak {megabytes_of('VmHWM') - idle:.0f} MB above it"
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        measure(sys.argv[1], int(sys.argv[2]), Path(scratch))
