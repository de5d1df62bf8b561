"""Cases that need a signal which the data sets hardly exercise. Each fails with it turned off."""

import pytest

from tests.support.shelf import day, small_talk


def role(shelf):
    """The assistant's reply has more of the question's words than what the user said."""
    small_talk(shelf)
    chat = {"session_id": "pets", "at": day(40)}
    shelf.say("Hello!", role="assistant", **chat)
    said = shelf.say("My dog is a beagle.", **chat)
    shelf.say("A beagle is a fine breed of dog.", role="assistant", **chat)
    return shelf.ids("What breed is my dog?", k=1) == said


def repeats(shelf):
    """A note would take the place of another message, beside the one that it rests on."""
    small_talk(shelf)
    texts = ["I planted tulips", "I planted a pear tree", "I put in some leeks that I had planted"]
    said = [shelf.say(text, at=day(30 + 2 * n))[0] for n, text in enumerate(texts)]
    shelf.note("The user planted tulips", said[:1], day(30))
    return set(shelf.ids("What have I planted?", k=3)) == set(said)


def breadth(shelf):
    """A summary of many turns has the question's words, and the fact has the answer."""
    turns = small_talk(shelf)
    said = shelf.say("I planted tulips along the fence by the shed", at=day(30))
    fact = shelf.note("The user planted tulips along the fence by the shed", said, day(30))
    shelf.note("What the user planted", [*turns[:30], *said], day(30), kind="topic")
    return shelf.ids("What have I planted?", kinds=["fact", "topic"], k=1) == [fact]


@pytest.mark.parametrize("case", [role, repeats, breadth])
@pytest.mark.parametrize("is_on", [True, False])
def test_the_case_needs_its_signal(open_shelf, case, is_on):
    assert case(open_shelf(policy={} if is_on else {case.__name__: 0})) is is_on
