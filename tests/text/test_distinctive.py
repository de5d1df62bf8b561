"""Telling whether one text repeats the distinctive words or figures of another."""

import pytest

from memorist.text.distinctive import DistinctiveWords


@pytest.mark.parametrize(
    ("forgotten", "text", "is_repeated"),
    [
        ("I am allergic to peanuts.", "The user has a peanut allergy.", True),
        ("I am allergic to peanuts.", "The user is going to Lyon.", False),
        ("I owe 2,500 euros.", "A debt of 2500.", True),
        ("I owe 2,500 euros.", "A debt of 25.", False),
        ("I am seeing Will.", "The user rows with Will.", True),
        ("Estoy embarazada de gemelos.", "La usuaria está embarazada.", True),
        ("Estoy embarazada de gemelos.", "La usuaria es de Lima.", False),
        ("У меня диабет.", "Пользователь живёт с диабетом.", True),
        ("私は糖尿病です。", "ユーザーは糖尿病です。", True),
        ("私は糖尿病です。", "ユーザーは東京に住んでいます。", False),
    ],
)
def test_a_repeat(forgotten, text, is_repeated):
    words = DistinctiveWords(["en"])
    words.add(forgotten)
    assert words.occur_in(text) == is_repeated
    assert not words.occur_in(text, own=text)
