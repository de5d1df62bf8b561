"""The `memorist` command. Its modules import the library inside functions, to keep help quick."""

import io
import sys

from memorist.interfaces.cli.commands import app

__all__ = ["app", "main"]


def main() -> None:
    # A terminal that cannot show a character gets its escape instead of a crash.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="memorist")
