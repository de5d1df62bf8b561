"""Cutting and decoding text."""

import gzip

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.files import decode_text, require_text
from memorist.text.split import estimate_tokens, passages, sentences


@settings(deadline=None, database=None)
@given(st.text('ab .!?\n"。我é🐕', max_size=200), st.integers(2, 30))
def test_passages_lose_nothing_and_keep_to_their_size(text, size):
    pieces = passages(text, size)
    assert "".join(pieces) == "".join(sentences(text)) == text
    assert all(estimate_tokens(piece) <= size for piece in pieces)


def test_titles_and_decimals_do_not_end_a_sentence():
    text = "Dr. Silva charged 3.50 euros. Really?! 好的。再见"
    assert sentences(text) == ["Dr. Silva charged 3.50 euros. ", "Really?! ", "好的。", "再见"]


@pytest.mark.parametrize(
    "encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"]
)
def test_a_file_reads_the_same_however_it_was_saved(encoding):
    assert decode_text("Zoë’s café\r\nopens\rlate".encode(encoding)) == "Zoë’s café\nopens\nlate"


def test_bytes_that_are_no_text_are_refused():
    with pytest.raises(InvalidInputError, match="Save it as UTF-8"):
        require_text(gzip.compress(str(list(range(500))).encode(), mtime=0), "a.txt")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Я живу в Москве.", "cp1251"),
        ("我们下周预订了酒店，在北京。", "gbk"),
        ("£5 for tea", "cp1252"),
        ("Bäckerei", "cp1252"),
        ("Data;Tytuł;Kwota\n2024-01-01;Żabka Łódź płatność;4", "cp1250"),
        ("Ça coûte 5 € à Noël", "cp1252"),
        ("¯\\_(ツ)_/¯ \x1b[31m☃★♥\x1b[0m", "utf-8"),
    ],
)
def test_a_short_text_keeps_its_letters(text, encoding):
    assert decode_text(text.encode(encoding)) == text


def test_text_cut_within_a_character_loses_only_that():
    assert decode_text("Olá, José".encode()[:-1]) == "Olá, Jos\ufffd"
