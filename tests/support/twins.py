"""Two notes with the same words, for consolidation to merge."""

from unittest.mock import patch

from memorist.writes.notes import novelty_score


def add_twin(memory, text, **arguments):
    """Add a fact as its own note, though a stored one differs from it only in an article."""
    with patch.object(novelty_score, "same_words", return_value=False):
        [entry] = memory.add_facts(text, **arguments).added
    return entry.id
