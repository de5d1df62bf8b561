"""Where the tests find files."""

from pathlib import Path

CHECKOUT = Path(__file__).resolve().parents[2]
CASES = CHECKOUT / "tests" / "cases"
# Public data sets. They are not part of the project, so tests skip when they are absent.
SHARED_DATA = CHECKOUT.parent / "shared" / "data"
