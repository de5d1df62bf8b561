"""The extractor's guards: a second reading, splitting on overflow, and topics across sessions."""

from tests.support.reading import assistant, ids, texts, user
from tests.support.scripted import Fault, fact, facts, verbatim, verdicts

ANA = {"user_id": "ana"}
CHAT = [
    user("I live in Porto."),
    assistant("Try the bars in Ribeira. What else is new?"),
    user("Nothing much."),
    user("My locker code is 4417."),
    user("Write a poem about Paris."),
]
HOME = fact("The user lives in Porto.", 1)


def test_only_a_missed_message_is_read_again_and_only_once(modelled, server):
    server.queue("extractor", facts(HOME), facts(fact("The user's locker code is 4417.", 2)))
    modelled.remember(CHAT, **ANA)
    _, again = server.requests_of("extractor")
    assert [again.quoted(n)[0] for n in again.lines] == ["Nothing much.", "My locker code is 4417."]
    assert texts(modelled.notes(**ANA)) == [HOME["text"], "The user's locker code is 4417."]


def test_a_complete_reading_is_not_repeated(modelled, server):
    server.queue("extractor", facts(HOME, fact("The user's locker code is 4417.", 4)))
    modelled.remember(CHAT, **ANA)
    assert server.calls("extractor") == 1


def test_a_failed_second_reading_keeps_the_first(modelled, server):
    server.queue("extractor", facts(HOME), "no", "no")
    receipt = modelled.remember(CHAT, **ANA)
    assert texts(modelled.notes(**ANA)) == [HOME["text"]]
    assert ids(receipt.pending) == ids(modelled.pending(**ANA)) == [receipt.stored[3].id]


def test_a_window_too_long_for_the_model_is_split(modelled, server):
    def small_context(request):
        overflow = Fault(400, "This model's maximum context length is 99 tokens.")
        return overflow if len(request.lines) > 4 else verbatim(request)

    server.always("extractor", small_context)
    said = [f"Locker {number} holds my {thing}." for number, thing in enumerate("abcdefgh", 11)]
    receipt = modelled.remember(said, **ANA)
    assert (texts(modelled.notes(**ANA)), receipt.failed, receipt.pending) == (said, [], [])


def test_a_model_that_nothing_fits_ends_in_a_clear_failure(modelled, server):
    server.always("extractor", Fault(400, "This model's maximum context length is 9 tokens."))
    receipt = modelled.remember(CHAT[:2], **ANA)
    assert ids(receipt.pending) == ids(receipt.stored)
    assert "window_chars" in receipt.failed[0].reason


def test_topics_merge_across_sessions_and_keep_all_their_turns(modelled, server):
    sessions = {
        "2024-03-01": ("I am planning a vegetable garden.", "The garden will have tomatoes."),
        "2024-04-01": ("I am planning my vegetable garden.", "The garden will have beans."),
    }
    merged = "The user is planning a vegetable garden with tomatoes and beans."
    server.always("router", verdicts("merge", merged))
    for (day, said), crop in zip(sessions.items(), ("tomatoes", "beans"), strict=True):
        summary = f"The user is planning a vegetable garden with {crop}."
        server.queue("extractor", facts(topics=[fact(summary, 1, 2)]))
        modelled.remember(list(said), session_id=day, at=day, **ANA)
    [topic] = modelled.notes(**ANA)
    assert (topic.kind, topic.text) == ("topic", merged)
    assert topic.source_ids == ids(modelled.sources(**ANA))
    assert "beans" not in modelled.notes(as_of="2024-03-15", **ANA)[0].text


def test_a_long_message_is_read_anew_if_its_notes_go_between_its_pieces(open_modelled, server):
    memory = open_modelled(settings={"window_chars": 200, "coverage_check": False})
    earlier = memory.remember("My old pin was 9921.", **ANA).stored[0].id
    long = "I keep bees. " + "The weather is fine today. " * 12

    def extract(request):
        last = max(request.lines)
        return facts(*[fact("The user keeps bees.", last)][: "bees" in request.lines[last]])

    server.always("extractor", extract)
    steps = memory.graphs.remember.stream({"messages": long, **ANA}, stream_mode="updates")
    for step in steps:
        if "commit_notes" in step and earlier:
            memory.forget(earlier, **ANA)
            earlier = None
    assert (texts(memory.notes(**ANA)), memory.pending(**ANA)) == (["The user keeps bees."], [])


def test_a_question_is_no_fact(modelled, server):
    server.always("extractor", verbatim)
    receipt = modelled.remember("Where do I live?", **ANA)
    assert (modelled.notes(**ANA), "only asks" in receipt.skipped[0].reason) == ([], True)
