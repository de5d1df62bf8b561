"""A message's own sentences, and text that would take hours if any step were quadratic."""

import pytest

from memorist.domain.blocks import defused, without_blocks
from memorist.retrieval.profile.statements import is_secret
from memorist.text.own_words import own_sentences, quoted_share, without_quotations

REPEATS = 300_000


def test_spans_point_into_the_message_and_quotations_are_hidden():
    text = 'Call me "Bea". She said "never write to me again" and left.\n```\nx = 1\n```\nBye now.'
    assert [(one.text, text[one.start : one.end]) for one in own_sentences(text)] == [
        ('Call me "Bea".', 'Call me "Bea".'),
        ('She said "…" and left.', 'She said "never write to me again" and left.'),
        ("Bye now.", "Bye now."),
    ]
    assert [quoted_share(part, text) for part in ("Call me", "never write")] == [0, 1]


def test_apostrophes_are_not_quotation_marks():
    text = "I'm sure the twins' teacher doesn't know that I can't eat nuts."
    assert without_quotations(text) == text


@pytest.mark.parametrize("piece", ["«", "“", " 'a", " ", "\n", "a:", ".", "`", "> ", "a, "])
def test_own_sentences_of_hostile_text_are_few(piece):
    found = own_sentences(f"I am vegan. {piece * REPEATS}")
    assert found[0].text == "I am vegan." and len(found) <= 40


@pytest.mark.parametrize("piece", ["a", "-", "1a-", "1.", "a/", "'", "1      a "])
def test_hostile_text_hides_no_code(piece):
    assert is_secret(f"1{piece * REPEATS}aa x9Kq27LmZp", None)


@pytest.mark.parametrize(
    "piece", ["<", "< ", "<a", "<a@", " ", "memorist", "[", "\u200d", "<memorist-context>"]
)
def test_hostile_text_is_defused_and_loses_only_whole_blocks(piece):
    text = f"a<{piece * REPEATS}a"
    assert "</" not in defused(f"{text}</memorist-context>")
    assert without_blocks(f"{text}<memorist-profile>x</memorist-profile>") == text


def test_many_whole_blocks_are_removed():
    assert without_blocks("<memorist-context></memorist-context>" * REPEATS + "hi") == "hi"
