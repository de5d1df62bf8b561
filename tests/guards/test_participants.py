"""In an imported chat among people, nobody else speaks for the user."""

import pytest

from memorist.domain.sources import Source
from memorist.guards.grounding import Grounded, ground
from tests.guards.test_grounding import EMBED, SUNDAY


@pytest.mark.parametrize("topic", [False, True])
@pytest.mark.parametrize(
    ("role", "note", "kept"),
    [
        ("participant", "The user is vegan.", False),
        ("participant", "I am vegan.", False),
        ("participant", "Ben is vegan.", True),
        ("user", "The user is vegan.", True),
    ],
)
def test_whose_fact_it_is(role, note, kept, topic):
    said = Source(id="m", text="I am vegan.", role=role, speaker="Ben", recorded_at=SUNDAY)
    assert isinstance(ground(note, None, [said], EMBED, ("en",), topic=topic), Grounded) == kept
