"""Keys and card numbers are masked, and nothing else is. No value here is a real secret."""

import pytest

from memorist.text.secrets import mask_secrets
from tests.support.reading import user

BODY = "aB3dE5gH7jK9mN1pQ2sT4vW6yZ8cF0hJ2kL4"
PEM = "-----{} RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("secret", "kind"),
    [
        *((f"{prefix}{BODY}", "key") for prefix in ("sk-proj-", "sk-ant-api03-", "ghp_", "hf_")),
        (f"glpat-{BODY}", "key"),
        (f"sk_live_{BODY}", "key"),
        (f"AIza{BODY[:35]}", "key"),
        (f"AKIA{BODY.upper()[:16]}", "key"),
        (f"xoxb-1234-5678-{BODY}", "key"),
        (f"eyJ{BODY}.eyJ{BODY}.{BODY}", "key"),
        (f"{PEM.format('BEGIN')}\n{BODY}\n{BODY}\n{PEM.format('END')}", "private key"),
        (f"{PEM.format('BEGIN')}\n{BODY}\n{BODY}", "private key"),
        ("4111 1111 1111 1111", "card number"),
        ("5555-5555-5555-4444", "card number"),
        ("378282246310005", "card number"),
    ],
)
@pytest.mark.parametrize("frame", ["Use {} for now.", "It is {}.", 'KEY="{}"', "这是{}。"])
def test_a_secret_is_masked_whole(secret, kind, frame):
    assert mask_secrets(frame.format(secret)) == (frame.format(f"[{kind} masked]"), {kind})


def test_only_the_password_of_a_url_is_masked():
    assert mask_secrets("postgres://ana:hunter2@db/x")[0] == "postgres://ana:[key masked]@db/x"


@pytest.mark.parametrize(
    "text",
    [
        "The door code is 4821, and the order is 114-3941689-8772232.",
        "Order number 4111111111111111 has not come.",
        "Parcel 1Z999AA10123456784, or 9400 1118 9922 3197 4284 90.",
        "My IBAN is DE89 4111 1111 1111 1111 00.",
        "It is 4111 1111 1111 1112, not +49 4111 1111 1111.",
        "See scikit-learn's sk-learn-style-estimator-guide, at commit " + "a1" * 20,
        "The task-0123456789abcdefghijklmnop is done.",
        "https://example.com:8080/path?user=ana@example.com",
    ],
)
def test_nothing_else_is_masked(text):
    assert mask_secrets(text) == (text, set())


@pytest.mark.parametrize("piece", ["sk-", "eyJ", "a", "1 ", "://a:", PEM.format("BEGIN")])
def test_a_long_run_that_is_nearly_a_secret_is_read_through(piece):
    assert mask_secrets(f"{piece * 20_000} end")[0].endswith(" end")


def test_every_write_masks_and_says_so(memory):
    key = f"sk-proj-{BODY}"
    receipts = [
        memory.remember([user(f"Use {key}", metadata={"keys": [key]})], user_id="ana"),
        memory.add_facts(f"The key is {key}", user_id="ana"),
        memory.add_records([{"title": key, "text": "Notes"}], user_id="ana"),
    ]
    assert [[entry.reason for entry in r.masked] for r in receipts] == [["masked: key"]] * 3
    memory.correct(memory.notes(user_id="ana")[0].id, f"It is now {key}", user_id="ana")
    assert BODY not in repr([memory.sources(user_id="ana"), memory.notes(user_id="ana")])


def test_the_setting_keeps_secrets(open_memory):
    memory = open_memory(settings={"secrets": "keep"})
    assert memory.remember("Card: 4111 1111 1111 1111", user_id="ana").masked == []
    assert "4111" in memory.sources(user_id="ana")[0].text
