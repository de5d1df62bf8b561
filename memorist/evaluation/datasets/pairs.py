"""Reading pairs of facts, each labelled with what the newer one is to the stored one."""

from pathlib import Path
from typing import Literal

from memorist.prompt_tests.reading import FileEntry, Filled, read_entries

Label = Literal["repeat", "change", "distinct"]


class FactPair(FileEntry):
    label: Label
    stored: Filled
    newer: Filled


def read_pairs(path: Path) -> list[FactPair]:
    expected = "JSON Lines with 'label' (repeat, change or distinct), 'stored' and 'newer'"
    return read_entries(path, FactPair, expected)
