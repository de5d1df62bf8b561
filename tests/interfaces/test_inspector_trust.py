"""The inspector says what is so, and what a button will do, in Chromium against a real server."""

import re
import subprocess
import threading

import pytest
from playwright.sync_api import expect

from memorist import Memory
from tests.support import browsing
from tests.support.browsing import card, open_tab, press, search
from tests.support.data.inspector_story import IN_LYON, IN_PORTO, MOVE, USER, tell_story
from tests.support.scripted import MODEL, Fault, ScriptedServer, verbatim
from tests.support.serving import serving

pytestmark = pytest.mark.slow
browser, visit = browsing.browser, browsing.visit

KEY = "a-key-for-ines-0123456789"
PYTHON = re.compile(r"\w\((parked=True)?\)|api_key|base_url|`")
QUIET = {"background": False, "max_attempts": 1}


@pytest.fixture(scope="module")
def store(browser, tmp_path_factory):
    """It has notes that a model made, and no model now."""
    folder = tmp_path_factory.mktemp("trusted")
    with (
        ScriptedServer() as script,
        Memory(folder, model=MODEL, base_url=script.url, settings=QUIET) as memory,
    ):
        tell_story(memory, script)
    with Memory(folder) as memory:
        yield memory


@pytest.fixture(scope="module")
def url(store):
    with serving(store) as base:
        yield base


def region(page, name):
    return page.get_by_role("region", name=name)


def test_forgetting_a_session_first_shows_all_of_it(visit, store):
    turns = [
        {"role": "user", "content": f"Step {n} is done.", "at": "2025-01-01"} for n in range(15)
    ]
    last = {"role": "user", "content": "All done.", "at": "2025-02-01"}
    store.remember([*turns, last], user_id="long", session_id="plan")
    page = visit("user=long&view=sources")
    expect(page.locator(".session header").first).to_contain_text("1 of 16 sources")
    press(page.locator(".session").first, "Whole session")
    expect(page.locator(".turn .text")).to_have_text([t["content"] for t in (*turns, last)])
    page.locator("#day").fill("2025-01-15")
    expect(page.locator(".turn")).to_have_count(15)
    press(page, "Forget this session")
    dialog = page.get_by_role("dialog")
    expect(region(dialog, "Sources to erase").locator(".row")).to_have_count(16)
    store.remember("One more thing.", user_id="long", session_id="plan")
    press(dialog, "Forget")
    expect(dialog.get_by_role("alert")).to_contain_text("nothing was erased")
    expect(dialog).to_contain_text("17 sources erased")
    assert len(store.sources(user_id="long")) == 17
    press(dialog, "Forget")
    expect(page.locator(".notice")).to_contain_text("17 sources erased")
    assert store.sources(user_id="long") == []


def test_the_preview_shows_cut_sources_and_without_it_nothing_can_be_erased(visit):
    page = visit(f"user={USER}&view=notes", refusals=[503])
    dialog = page.get_by_role("dialog")
    card(page, IN_PORTO).click()
    press(page, "Forget")
    expect(region(dialog, "Sources that stay")).to_contain_text("The boxes are finally unpacked")
    expect(region(dialog, "Notes to erase")).to_contain_text(IN_PORTO)
    press(dialog, "Cancel")
    page.route("**/v1/forget", lambda route: route.fulfill(status=503))
    press(page, "Forget")
    expect(dialog.get_by_role("alert")).to_contain_text("503")
    expect(dialog.get_by_role("button", name="Forget")).to_be_disabled()


def test_nothing_of_one_user_stays_under_anothers_name(visit, store):
    store.add_facts("Ben rows.", user_id="ben")
    page, held = visit(f"user={USER}&view=notes", refusals=[503]), []
    card(page, IN_PORTO).click()
    expect(page.locator("#detail mark")).to_be_visible()
    page.route("**/v1/namespaces", lambda route: held.append(route))
    with page.expect_request("**/v1/namespaces"):
        page.get_by_label("User").select_option("ben")
    expect(page.locator("#view")).to_have_text("Loading…")
    held[0].fulfill(status=503)
    expect(page.get_by_role("alert")).to_contain_text("503")
    assert "Ines" not in page.content()
    expect(page.locator("#tab-notes .count")).to_be_empty()
    expect(page.locator("#time")).to_be_hidden()


def test_with_no_model_there_is_no_retry_but_a_command(visit, store):
    store.remember("I like figs.", user_id="waiting")
    page = visit("user=waiting&view=work")
    expect(page.locator(".advice code")).to_have_text("memorist serve --model NAME")
    expect(page.get_by_role("button", name="Retry", exact=True)).to_have_count(0)


def test_a_model_that_is_down_or_hangs(visit, open_modelled, server):
    memory, release = open_modelled(settings=QUIET), threading.Event()
    server.always("extractor", Fault(401, "bad key"))
    memory.remember("I like figs.", user_id=USER)
    with serving(memory, keys={KEY: USER}) as base:
        page = visit("view=work", base=base, refusals=[401])
        page.get_by_label("API key").fill(KEY)
        press(page, "Unlock")
        expect(page.locator(".advice")).to_contain_text("a key that is tied to none")
        expect(page.get_by_role("button", name="Retry", exact=True)).to_have_count(0)
    with serving(memory) as base:
        page = visit("view=notes", base=base)
        expect(page.locator("#view")).to_contain_text("Work shows what is unfinished")
        expect(page.locator("#view")).not_to_contain_text(re.compile("serve", re.IGNORECASE))
        open_tab(page, "Work")
        press(page, "Retry")
        press(page, "Retry now")
        expect(page.locator(".notice[data-tone=bad]")).to_contain_text("1 failed, 1 left")
        expect(region(page, "Parked")).to_contain_text("MEMORIST_API_KEY")
        assert not PYTHON.search(page.locator("body").inner_text())

        server.always("extractor", lambda request: release.wait(120) and verbatim(request))
        try:
            press(page, "Retry")
            press(page, "Retry now")
            press(page, "Stop waiting")
            expect(page.locator(".notice")).to_contain_text("Stopped waiting")
            open_tab(page, "Sources")
            expect(card(page, "I like figs.")).to_be_visible()
        finally:
            release.set()


def test_what_is_undated_shows_no_date(visit, open_modelled, server):
    memory = open_modelled(settings=QUIET)
    server.always("extractor", verbatim)
    memory.add_records(
        [{"kind": "message", "role": "user", "text": "The boiler is old."}], user_id="ana"
    )
    year = str(memory.sources(user_id="ana")[0].recorded_at.year)
    with serving(memory) as base:
        page = visit("view=sources", base=base)
        for tab, item in (("Sources", ".turn"), ("Notes", ".note")):
            open_tab(page, tab)
            page.locator(item).click()
            expect(page.locator(".timeline h2")).to_have_text("Undated")
            expect(page.locator("#detail .meta").first).to_contain_text("undated")
        expect(region(page, "Sources")).to_contain_text("undated")
        search(page, "boiler")
        expect(page.locator(".hit").first).to_contain_text("undated")
        assert year not in page.locator("#view").inner_text()
        expect(page.locator("#time")).to_be_hidden()


def test_correcting_in_the_past_shows_todays_text(visit, store):
    store.add_facts("My bike is red.", user_id="rider", at="2025-01-01")
    [note] = store.notes(user_id="rider")
    store.correct(note.id, "My bike is blue.", user_id="rider", at="2025-06-01")
    page = visit("user=rider&view=notes&asOf=2025-03-01")
    card(page, "My bike is red.").click()
    press(page, "Correct")
    dialog = page.get_by_role("dialog")
    expect(dialog).to_contain_text("This replaces today's text")
    expect(dialog.locator("blockquote")).to_have_text("My bike is blue.")
    expect(dialog.get_by_role("textbox")).to_have_value("My bike is blue.")


def test_correcting_a_superseded_note_says_that_it_stays_so(visit):
    page = visit(f"user={USER}&view=notes&asOf=2025-03-01")
    dialog = page.get_by_role("dialog")
    card(page, IN_LYON).click()
    press(page, "Correct")
    expect(dialog).to_contain_text("stays superseded")
    expect(dialog).not_to_contain_text("from now on")
    press(dialog, "Correct that note instead")
    expect(dialog.get_by_role("textbox")).to_have_value(IN_PORTO)


def test_enter_searches_again_and_reload_and_back_keep_the_place(visit, store):
    store.remember("I keep bees.", user_id="keeper", at="2025-01-01")
    page = visit("user=keeper&view=sources")
    page.locator("#day").fill("2025-05-01")
    search(page, "bees")
    expect(page.locator(".hit")).to_have_count(1)
    store.remember("The bees swarmed.", user_id="keeper", at="2025-02-01")
    page.get_by_role("searchbox").press("Enter")
    expect(page.locator(".hit")).to_have_count(2)
    search(page, "swarm")
    page.reload()
    expect(page.locator(".hit").first).to_contain_text("swarmed")
    expect(page.locator("#day")).to_have_value("2025-05-01")
    assert "swarm" not in page.url
    page.go_back()
    expect(page.get_by_role("searchbox")).to_have_value("bees")
    page.go_back()
    expect(page.locator(".turn")).to_have_count(2)
    expect(page.locator("#day")).to_have_value("2025-05-01")


def test_forgetting_keeps_the_page_while_there_is_one(visit, store):
    store.remember([f"Locker {n} is taken." for n in range(102)], user_id="many")
    page = visit("user=many&view=sources")
    press(page.locator(".page-end"), "Older sources")
    page.reload()
    expect(page.locator(".pager")).to_contain_text("101–102 of 102")
    for number, left in ((0, "101–101 of 101 sources"), (1, "100 sources")):
        card(page, f"Locker {number} is").click()
        press(page, "Forget")
        press(page.get_by_role("dialog"), "Forget")
        expect(page.locator(".pager strong")).to_have_text(left)
    expect(page.locator(".turn")).to_have_count(100)


def test_a_source_leads_to_its_notes_and_its_conversation(visit):
    page = visit(f"user={USER}&view=sources")
    card(page, MOVE).click()
    region(page, "Conversation").get_by_role("button").click()
    expect(page.locator(".turn .text")).to_contain_text([MOVE, "Welcome to Porto"])
    expect(page.locator(".turn")).to_have_count(2)
    region(page, "Notes made from it").get_by_role("button", name=IN_PORTO).click()
    expect(page.locator("#detail .lead")).to_have_text(IN_PORTO)


def test_mail_shows_its_subject_and_the_named_sender_first(visit, store):
    thread = {"kind": "email", "session_id": "thread-1f", "people": ["Tom Becker", "Eva Ruiz"]}
    first = {"speaker": "Tom Becker", "title": "Roof", "text": "It leaks.", "at": "2025-01-01"}
    reply = {"speaker": "Eva Ruiz", "title": "Re: Roof", "at": "2025-01-02"}
    reply["text"] = "I got the email from Tom Becker today."
    store.add_records([thread | first, thread | reply], user_id="mail")
    page = visit("user=mail&view=sources")
    expect(page.locator(".session h3")).to_have_text(["Roof", "Roof"])
    search(page, "email from Tom Becker")
    expect(page.locator(".hit .subject")).to_have_text(["Roof", "Re: Roof"])


def test_a_search_confirms_that_something_is_gone(visit, store):
    store.remember(["I am allergic to peanuts.", "I am allergic to cats."], user_id="gone")
    page = visit("user=gone")
    search(page, "peanut")
    card(page, "peanuts").click()
    press(page, "Forget")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".empty")).to_contain_text("Nothing matches")
    expect(page.locator(".hit")).to_have_count(0)
    press(page, "Show what is closest in meaning")
    expect(page.locator(".hit .text")).to_have_text(["I am allergic to cats."])
    search(page, "Am I allergic to peanuts?")
    expect(page.locator(".advice")).to_have_text(
        "No source or note in this namespace has “peanuts”."
    )


def test_a_thing_that_has_gone_is_reported_in_the_pages_terms(visit, store):
    store.add_facts(["Kim sails.", "Kim paints."], user_id="kim")
    page = visit("user=kim&view=notes", refusals=[404])
    expect(page.locator(".note")).to_have_count(2)
    store.forget_user("kim")
    card(page, "sails").click()
    expect(page.get_by_role("alert").locator("p")).to_have_text(
        "It is no longer stored. Press Refresh."
    )


def test_the_empty_pages_command_works_as_copied(visit, store):
    page = visit("user=o'hara&view=sources", permissions=["clipboard-read", "clipboard-write"])
    press(page, "Copy")
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    command = page.evaluate("navigator.clipboard.readText()")
    subprocess.run(["sh", "-c", f"{command} --noproxy '*'"], check=True, capture_output=True)
    press(page, "Refresh")
    expect(card(page, "I live in Porto.")).to_be_visible()
    assert len(store.sources(user_id="o'hara")) == 1


def test_a_thumb_moves_a_hit(visit, store):
    store.remember(["The key is under the mat.", "Zed has my spare."], user_id="thumbs")
    page = visit("user=thumbs")
    search(page, "Where is the key?")
    page.get_by_role("button", name="Useful for this search", exact=True).last.click()
    expect(page.locator(".hit").first).to_contain_text("Zed")
    page.get_by_role("button", name="Not useful for this search").first.click()
    expect(page.locator(".hit").first).to_contain_text("mat")
