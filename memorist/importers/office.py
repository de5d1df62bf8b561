"""What the readers of the `office` extra share."""

from collections.abc import Iterator
from contextlib import contextmanager
from io import BytesIO
from zipfile import ZipFile, is_zipfile

from memorist.domain.errors import InvalidInputError, MissingExtraError
from memorist.domain.settings import Settings
from memorist.importers.walking import refuse_unsafe


@contextmanager
def office_extra(feature: str) -> Iterator[None]:
    """Name the extra if an import in the block fails."""
    try:
        yield
    except ImportError as error:
        raise MissingExtraError(feature, "office") from error


def checked_package(data: bytes, suffix: str, settings: Settings) -> BytesIO:
    """Open an Office file, which is a zip archive and is held to the same limits."""
    stream = BytesIO(data)
    if not is_zipfile(stream):
        raise InvalidInputError(
            f"It is damaged, has a password or is in an older format. Save it as {suffix}, with "
            "no password."
        )
    with ZipFile(stream) as archive:
        refuse_unsafe(archive, len(data), 0, settings)
    return stream
