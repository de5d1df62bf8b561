"""Every error Memorist raises. Each message names its remedy."""

from pydantic import ValidationError


class MemoristError(Exception):
    """Base of all Memorist errors."""


class InvalidInputError(MemoristError, ValueError):
    """An argument, setting or file cannot be used. Nothing was stored."""


class LimitError(InvalidInputError):
    """Input is past a limit."""


class NotFoundError(MemoristError, LookupError):
    """This user has nothing with that id."""


class StoreError(MemoristError):
    """The ledger or the index cannot be opened, read or written."""


class EmbedderError(MemoristError):
    """The embedder failed, or is not the one that the store was built with."""


class EmbedderDownError(EmbedderError):
    """A hosted embedder cannot be reached, or refuses the request."""


class ModelError(MemoristError):
    """The model endpoint cannot be reached, or refuses the request."""


class MissingExtraError(MemoristError, ImportError):
    """A feature needs an optional dependency."""

    def __init__(self, feature: str, extra: str) -> None:
        super().__init__(
            f"{feature} needs the '{extra}' extra. Install it from a Memorist checkout with: "
            f'pip install ".[{extra}]"'
        )


def explain(error: ValidationError, most: int = 3) -> str:
    """Pydantic's findings on one line, without echoing the input."""
    findings = []
    for finding in error.errors(include_input=False, include_url=False)[:most]:
        where = ".".join(str(part) for part in finding["loc"])
        what = finding["msg"].removeprefix("Value error, ")
        findings.append(f"{where}: {what}" if where else what)
    return "; ".join(findings)


def error_text(error: Exception) -> str:
    """A library's words for an error. Pydantic's own would echo the input, which may be a key."""
    return explain(error) if isinstance(error, ValidationError) else str(error)
