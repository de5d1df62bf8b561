"""What an interaction was, in a few words. Its text holds only what the user wrote."""

from collections.abc import Mapping
from typing import Any

from memorist.domain.sources import INTERACTION


def deed(kind: str, metadata: Mapping[str, Any]) -> str:
    """Such as "bought, rated 4"; empty for any other kind of source."""
    if kind != INTERACTION:
        return ""
    action, rating = metadata.get("action"), metadata.get("rating")
    rated = f"rated {rating:g}" if isinstance(rating, int | float) else None
    return ", ".join(str(part) for part in (action, rated) if part)
