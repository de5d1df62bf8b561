"""The real graphs against a real model. Whatever its quality, the guards must hold."""

import os
import subprocess
import sys

import pytest

from memorist.domain.results import Usage

pytestmark = pytest.mark.live

SESSIONS = {
    "2024-03-02": [
        ("user", "I moved to Porto last week, and I have adopted a greyhound called Biscuit."),
        ("assistant", "Congratulations! How is the work going?"),
        ("user", "I work as a nurse at the Santa Clara clinic. I am allergic to peanuts."),
    ],
    "2024-04-20": [
        ("user", "My sister Eva is getting married in Madrid on 14 June."),
        ("assistant", "Lovely. Will you travel there?"),
        ("user", "Yes, I booked flight TP1012. Yesterday I ran a half marathon."),
    ],
}
QUESTIONS = {
    "Which city did I move to?": "Porto",
    "What is my greyhound called?": "Biscuit",
    "What am I allergic to?": "peanuts",
    "Which flight did I book?": "TP1012",
}


@pytest.fixture
def endpoint():
    if not os.environ.get("MEMORIST_LIVE_MODEL"):
        pytest.skip("set MEMORIST_LIVE_MODEL, and MEMORIST_LIVE_BASE_URL or MEMORIST_LIVE_API_KEY")
    names = ("model", "base_url", "api_key")
    return {name: os.environ.get(f"MEMORIST_LIVE_{name.upper()}") for name in names}


def found(memory, user_id):
    """The questions whose answer is in one of the first three messages that recall gives.

    Notes are left out: their meaning is the model's, and a weak one writes nonsense.
    """

    def first_three(question):
        return " ".join(
            h.text for h in memory.recall(question, user_id=user_id, k=3, kinds="message")
        )

    return {question for question, word in QUESTIONS.items() if word in first_three(question)}


def test_notes_are_grounded_and_answers_cited(endpoint, open_memory):
    plain = open_memory()
    memory = open_memory(**endpoint, settings={"timeout": 600, "max_output_tokens": 900})
    usage = Usage()
    for day, turns in SESSIONS.items():
        plain.remember(turns, user_id="plain", session_id=day, at=day)
        receipt = memory.remember(turns, user_id="ana", session_id=day, at=day)
        assert len(receipt.stored) == len(turns)
        assert receipt.usage.by_agent["extractor"].calls >= 1, receipt.failed
        usage += receipt.usage

    texts = {source.id: source.text for source in memory.sources(user_id="ana")}
    notes = memory.notes(user_id="ana")
    for note in notes:
        assert note.quotes
        assert all(quote.text in texts[quote.source_id] for quote in note.quotes)
    assert found(memory, "ana") >= found(plain, "plain") == set(QUESTIONS)

    cited = 0
    for question in QUESTIONS:
        answer = memory.answer(question, user_id="ana", k=4)
        assert answer.usage.by_agent["responder"].calls >= 1
        assert not (answer.abstained and answer.citations)
        assert all(set(hit.source_ids) <= set(texts) for hit in answer.citations)
        cited += answer.generated and not answer.abstained
        usage += answer.usage
    print(f"{len(notes)} notes, {cited} of {len(QUESTIONS)} answers cited; {usage.by_agent}")


def test_chat_remembers_every_turn(endpoint, folder, open_memory):
    said = ["I keep bees on the roof of my flat in Leeds.", "Where do I keep bees?"]
    variables = {f"MEMORIST_{name.upper()}": value for name, value in endpoint.items() if value}
    variables |= {"MEMORIST_TIMEOUT": "600", "MEMORIST_MAX_OUTPUT_TOKENS": "600"}
    chat = subprocess.run(
        [sys.executable, "-m", "memorist", "chat", "--user", "ana"],
        input="\n".join(said),
        env=os.environ | variables | {"MEMORIST_PATH": str(folder)},
        capture_output=True,
        text=True,
    )
    # A weak model may give no usable notes, which the command must then say.
    assert chat.returncode == 0 or "gave two bad replies" in chat.stderr, chat.stderr
    stored = [s.text for s in open_memory().sources(user_id="ana") if s.role == "user"]
    assert stored == said
    print(chat.stdout)
