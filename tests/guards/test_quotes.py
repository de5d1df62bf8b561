"""A quote must stand in a message that its fact cites."""

from datetime import UTC, datetime

import pytest

from memorist.domain.sources import Source
from memorist.guards.quotes import find_quotes, nearest_sentences

SAID = "I ran yesterday, and it's  going well. I take 150 mg\nof Zoloft.\n我昨天搬到了杭州。"


def source(text, id="m"):
    return Source(id=id, text=text, role="user", recorded_at=datetime(2025, 3, 7, tzinfo=UTC))


def found(quote, text=SAID):
    return [one.text for one in find_quotes([quote], [source(text)])]


@pytest.mark.parametrize(
    ("quote", "passages"),
    [
        ("I ran yesterday", ["I ran yesterday"]),
        ("i RAN Yesterday", ["I ran yesterday"]),
        ("I take 150mg of Zoloft", ["I take 150 mg\nof Zoloft."]),
        ("“it’s going well”", ["it's  going well."]),
        ("I ran yesterday [2025-03-06], and", ["I ran yesterday, and"]),
        ("我昨天 [2025-03-06]搬到了杭州", ["我昨天搬到了杭州。"]),
        ("I ran … going well", ["I ran", "going well."]),
        ("I take...Zoloft", ["I take", "Zoloft."]),
    ],
)
def test_a_true_quote_is_kept_as_the_message_spells_it(quote, passages):
    assert found(quote) == passages


@pytest.mark.parametrize(
    "quote",
    [
        "I swam yesterday",
        "50 mg",
        "I take 15",
        "I ran … going badly",
        "I r.n",
        "[2025-03-06]",
        "…",
        "",
    ],
)
def test_a_false_quote_is_not_found(quote):
    assert found(quote) == []


@pytest.mark.parametrize(("quote", "said"), [("5 mg", "I take 2.5 mg"), ("paid 2", "I paid 2,500")])
def test_part_of_a_number_is_no_quote(quote, said):
    assert found(quote, said) == []


def test_the_writers_own_brackets_and_dots_are_quoted_as_they_are():
    assert found("Heat [1995] was... fine", "Heat [1995] was... fine") == [
        "Heat [1995] was... fine"
    ]


def test_each_quote_names_the_message_that_it_stands_in():
    cited = [source("I keep bees.", "a"), source("I keep goats.", "b")]
    quotes = find_quotes(["keep goats", "keep cows", "Keep goats"], cited)
    assert [(quote.source_id, quote.text) for quote in quotes] == [("b", "keep goats.")]


def test_a_summary_quotes_the_nearest_sentence_of_each_message_that_bears_on_it():
    cited = [source("Hello. We fly to Kyoto in April.", "a"), source("Thanks!", "b")]
    quotes = nearest_sentences("A trip to Kyoto in April.", cited)
    assert [(quote.source_id, quote.text) for quote in quotes] == [
        ("a", "We fly to Kyoto in April.")
    ]
