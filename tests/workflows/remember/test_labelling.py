"""`instructions`, `categories` and `profile_schema`, from the prompt to erasure."""

import io
import json

import pytest
from pydantic import BaseModel, field_validator

from memorist import InvalidInputError
from tests.support.labelling import CATEGORIES, LABELS, Customer, Sizes, labelling
from tests.support.scripted import Fault, verbatim, verdicts

ANA = {"user_id": "ana"}
SETUP = {"categories": CATEGORIES, "profile_schema": Customer}


@pytest.fixture
def shop(open_modelled, server):
    server.always("extractor", verbatim)
    server.always("labeller", labelling())
    return open_modelled(**SETUP, settings={"background": False})


def say(memory, day, *texts):
    receipt = memory.remember(list(texts), session_id=str(day), at=f"2024-01-{day:02}", **ANA)
    assert not receipt.failed
    return receipt


def data(memory, **more):
    return memory.profile(**ANA, **more).data


def test_with_no_settings_nothing_is_labelled(modelled, server):
    server.always("extractor", verbatim)
    say(modelled, 1, "I am on the free plan.")
    modelled.flush()
    assert [request.agent for request in server.requests] == ["extractor"]
    assert data(modelled) is None and "The app" not in server.requests[0].text


def test_instructions_are_added_as_text_and_change_the_hash(open_modelled, server):
    server.always("extractor", verbatim)
    plain, told = open_modelled(), open_modelled(instructions="Track {messages} on orders.")
    say(plain, 1, "I ordered boots.")
    say(told, 2, "My cat is grey.")
    before, after = (request.messages[0]["content"] for request in server.requests_of("extractor"))
    # The last paragraph is the reply's shape.
    before, after = (text.rpartition("\n\n")[0] for text in (before, after))
    assert after.startswith(before) and after.endswith("Track {messages} on orders.")
    assert len({note.prompt_hash for note in told.notes(**ANA)}) == 2
    assert not server.calls("labeller")


def test_fields_are_filled_updated_traced_and_emptied(shop, server):
    assert data(shop) == Customer()
    say(shop, 1, "I am on the free plan.", "I wear size 39.", "I am allergic to wool.")
    assert "- sizes.shoe" in server.requests_of("extractor")[0].text
    first = Customer(plan="free", sizes=Sizes(shoe=39), allergies=["wool"])
    server.queue("router", verdicts("replace", "", "user: plan", "user: plan"))
    say(shop, 2, "I am on the pro plan.")
    say(shop, 3, "I am allergic to latex.", "Write to a.b@example.org at work.")
    calls, profile = len(server.requests), shop.profile(**ANA)
    later = {"allergies": ["wool", "latex"], "contacts": {"work.mail": "a.b@example.org"}}
    assert profile.data == first.model_copy(update={"plan": "pro", **later})
    assert [note.quotes[0].text for note in profile.fields["plan"]] == ["I am on the pro plan."]
    assert "size 39" in profile.text and profile.text.count("allergic to wool") == 1
    assert data(shop, as_of="2024-01-01") == first
    assert shop.profile(user_id="ben").data == Customer()

    shop.forget(profile.fields["sizes.shoe"][0].id, **ANA)
    shop.forget(session_id="2", **ANA)
    assert data(shop) == Customer(plan="free", **later)
    assert data(shop, as_of="2024-01-01").sizes.shoe is None
    assert len(server.requests) == calls
    shop.forget_user("ana")
    assert data(shop) == Customer()


def test_a_later_note_ends_or_replaces_a_value_that_was_never_superseded(shop):
    say(shop, 2, "I have outgrown it.", "I live in Tromsø.")
    say(shop, 1, "I am allergic to wool.", "I am allergic to latex.", "My home is Bergen.")
    assert data(shop) == Customer(city="Tromsø", allergies=["latex"])


def test_stated_facts_and_corrections_are_labelled(shop):
    [added] = shop.add_facts("The user is on the free plan.", **ANA).added
    assert data(shop).plan == "free" and len(shop.history(added.id, **ANA)) == 1
    assert shop.correct(added.id, "The user is on the pro plan.", **ANA).category == "account"
    assert data(shop).plan is None
    assert not shop.flush().failed and data(shop).plan == "pro"


def test_categories_are_filtered_listed_and_forgotten(shop):
    say(shop, 1, "I am on the free plan.", "I am allergic to latex.", "I live in Bergen.")
    assert [note.category for note in shop.notes(**ANA)] == ["account", "health", None]
    [note] = shop.notes(categories="health", **ANA)
    assert [hit.id for hit in shop.recall("plan", categories=iter(["health"]), **ANA)] == [note.id]
    context = shop.context("Which plan am I on?", categories=["account"], **ANA).text
    assert "free plan" in context and "latex" not in context
    assert not shop.forget(categories="health", session_id="2", **ANA).notes
    assert shop.forget(categories="health", **ANA).notes == [note.id]
    assert [source.text for source in shop.sources(**ANA)] == [
        "I am on the free plan.",
        "I live in Bergen.",
    ]
    with pytest.raises(InvalidInputError, match="no category 'helth'"):
        shop.forget(categories="helth", **ANA)


def test_a_value_borrowed_from_a_forgotten_note_goes_with_it(shop, server):
    server.always("labeller", labelling(LABELS | {"my home town": LABELS["Tromsø"]}))
    say(shop, 1, "I live in Tromsø.", "I love my home town.")
    shop.forget(shop.notes(**ANA)[0].id, **ANA)
    shop.export(file := io.StringIO())
    assert data(shop).city is None and "Tromsø" not in file.getvalue()


@pytest.mark.parametrize(
    "step",
    [
        Fault(401),
        labelling({"plan": ("billing", [])}),
        labelling({"plan": ("", [("plan", "gold")])}),
        labelling({"plan": ("", [("tier", "pro")])}),
    ],
)
def test_a_failed_labelling_keeps_the_note_and_stays_pending(shop, server, step):
    server.always("labeller", step)
    assert shop.remember("I am on the pro plan.", **ANA).failed
    assert [item.stage for item in shop.pending(**ANA)] == ["label"] and shop.notes(**ANA)
    server.always("labeller", labelling())
    assert list(shop.flush().usage.by_agent) == ["labeller"]
    assert data(shop).plan == "pro" and not shop.pending(**ANA)


def test_flush_labels_older_notes_once_and_export_keeps_the_labels(
    open_modelled, open_memory, shop, server, tmp_path
):
    before = open_modelled(settings={"background": False})
    say(before, 1, "I live in Bergen.")
    say(before, 2, "I am on the pro plan.")
    assert list(shop.flush().usage.by_agent) == ["labeller"] and not shop.flush().usage.calls
    assert data(shop, as_of="2024-01-01") == Customer(city="Bergen")
    shop.export(tmp_path / "all.jsonl")
    other = open_memory(tmp_path / "other", profile_schema=Customer.model_json_schema())
    other.restore(tmp_path / "all.jsonl")
    assert data(other) == {"city": "Bergen", "plan": "pro"}
    assert len(other.notes(categories="account", **ANA)) == 1


def test_a_value_that_the_apps_validator_refuses_costs_no_other(shop, open_memory):
    class Southern(Customer):
        @field_validator("city")
        @classmethod
        def _served(cls, city):
            raise ValueError("we do not deliver there")

    say(shop, 1, "I live in Tromsø.", "I am on the pro plan.")
    profile = open_memory(profile_schema=Southern).profile(**ANA)
    assert profile.data == Southern(plan="pro")
    assert profile.invalid == {"city": "city: we do not deliver there"}


class Needy(BaseModel):
    plan: str


class Tree(BaseModel):
    parent: "Tree | None" = None


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ({"profile_schema": Needy}, "give it a default"),
        ({"profile_schema": Tree}, "holds itself"),
        ({"profile_schema": Customer()}, "profile_schema"),
        ({"profile_schema": {}}, "with some fields"),
        ({"profile_schema": {"properties": {"a": {"type": "text"}}}}, "not a JSON Schema"),
        ({"profile_schema": {"properties": {"a": {"$ref": "other.json"}}}}, "its own"),
        ({"categories": ["health"]}, "categories"),
        ({"categories": {" ": "Blank"}}, "must not be empty"),
        ({"instructions": 3}, "instructions"),
    ],
)
def test_a_setting_that_cannot_be_used_is_refused(open_memory, given, named):
    with pytest.raises(InvalidInputError, match=named):
        open_memory(**given)


def test_variables_give_the_same_labels_as_arguments(shop, open_modelled, monkeypatch):
    say(shop, 1, "I am on the pro plan.")
    monkeypatch.setenv("MEMORIST_CATEGORIES", json.dumps(CATEGORIES))
    monkeypatch.setenv("MEMORIST_PROFILE_SCHEMA", json.dumps(Customer.model_json_schema()))
    worker = open_modelled()
    assert data(worker) == {"plan": "pro"} and not worker.flush().usage.calls


def test_a_value_ends_with_its_note(shop):
    shop.add_facts("The user lives in Bergen.", at="2024-01-01", **ANA)
    shop.add_facts("The user stays in Tromsø.", at="2024-02-01", expires_at="2024-03-01", **ANA)
    assert (data(shop, as_of="2024-02-15").city, data(shop).city) == ("Tromsø", "Bergen")
