"""Questions that ask for one sender's mail."""

from datetime import date

import pytest

from memorist import Memory
from memorist.retrieval.query.parse import read_question

pytestmark = pytest.mark.slow

PEOPLE = ["Maria Lopez", "Tom Becker", "Nair, Priya", "Maria Chen"]
TOPICS = ["budget", "roof repair", "concert tickets", "lease"]


@pytest.fixture(scope="module")
def mailbox(tmp_path_factory):
    """Half of the mail speaks of an email from someone else."""
    records = []
    for number, sender in enumerate(PEOPLE):
        for place, topic in enumerate(TOPICS):
            other = PEOPLE[(number + 1 + place % 3) % 4]
            text = f"The email from {other} on the {topic} is fine." if place % 2 else "See below."
            mail = {"kind": "email", "speaker": sender, "people": [sender, other], "text": text}
            address = {"from": f"box{number}@example.com"}
            thread = {"title": topic, "session_id": topic, "at": f"2025-0{place + 1}-01"}
            records.append(mail | thread | {"metadata": address})
    with Memory(tmp_path_factory.mktemp("mail")) as memory:
        memory.add_records(records, user_id="ana")
        yield memory


@pytest.mark.parametrize(
    ("query", "senders"),
    [
        ("email from Tom Becker", ["Tom Becker"]),
        ("email from tom", ["Tom Becker"]),
        ("Show me e-mails from Becker.", ["Tom Becker"]),
        ("Which emails did I get from Priya Nair?", ["Nair, Priya"]),
        ("emails from Maria Chen", ["Maria Chen"]),
        ("mail from Maria", ["Maria Chen", "Maria Lopez"]),
        ("email from box1@example.com", ["Tom Becker"]),
    ],
)
def test_a_senders_mail_comes_first(mailbox, query, senders):
    hits = mailbox.recall(query, user_id="ana", k=4 * len(senders))
    assert sorted(hit.speaker for hit in hits) == sorted(senders * 4)


@pytest.mark.parametrize(
    "query", ["email from Tom about the budget", "What did the email from Tom say of the budget?"]
)
def test_the_topic_decides_among_their_mail(mailbox, query):
    best = mailbox.recall(query, user_id="ana")[0]
    assert (best.speaker, best.title) == ("Tom Becker", "budget")


@pytest.mark.parametrize(
    ("query", "kinds"),
    [
        ("the email from Tom", []),
        ("emails from May 2025", ["email"]),
        ("emails from the bank", ["email"]),
        ("emails about Tom", ["email"]),
    ],
)
def test_no_sender_is_read_into_a_chat_a_date_or_a_topic(query, kinds):
    speakers = ["Tom", "May Wong", "The Bank Holiday Club"]
    question = read_question(query, date(2025, 9, 1), speakers, ["en"], kinds)
    assert (question.senders, "email" in question.terms) == ([], True)
