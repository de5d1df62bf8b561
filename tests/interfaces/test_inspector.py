"""The inspector in headless Chromium, against a real server. All tests share one browser."""

import re

import httpx
import pytest
from playwright.sync_api import expect

from memorist import Memory
from tests.support import browsing
from tests.support.browsing import card, open_tab, press, search
from tests.support.data.inspector_story import IN_LYON, IN_PORTO, MOVE, USER, tell_story
from tests.support.data.profiles import ALLERGY, INSTRUCTION, STANDING
from tests.support.scripted import MODEL, Fault, ScriptedServer, fact, facts, verbatim
from tests.support.serving import serve_command, serving

pytestmark = pytest.mark.slow
browser, visit = browsing.browser, browsing.visit

MARKUP = '<img src="/pixel" onerror="document.title=1"><script>document.title=1</script><b>hi</b>'


@pytest.fixture(scope="module")
def script():
    with ScriptedServer() as scripted:
        yield scripted


@pytest.fixture(scope="module")
def store(browser, script, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspected")
    with Memory(folder) as plain:
        chat = [
            {"role": "user", "content": "I keep bees."},
            {"role": "assistant", "content": "Oh!"},
        ]
        plain.remember(chat, user_id="plain", session_id="garden", at="2025-01-01")
        plain.remember("I sold the hives.", user_id="plain", session_id="sale", at="2025-06-01")
        plain.remember("The audit is due.", user_id="plain", namespace="office")
        plain.remember(STANDING, user_id="bea", at="2025-02-03")
        mail = {"kind": "email", "text": "The boiler is due a service.", "at": "2025-03-04"}
        plain.add_records([mail], user_id="bea")
        plain.add_facts([f"Locker {n} is taken." for n in range(105)], user_id="many")
    settings = {"background": False, "max_attempts": 2}
    with Memory(folder, model=MODEL, base_url=script.url, settings=settings) as memory:
        tell_story(memory, script)
        yield memory


@pytest.fixture(scope="module")
def url(store):
    with serving(store) as base:
        yield base


def test_the_command_serves_the_page_and_counts_model_calls(visit, folder, server):
    server.always("extractor", verbatim)
    with serve_command(folder, "--model", MODEL, "--base-url", server.url) as (_, base):
        said = {"messages": "I keep bees.", "user_id": "ana"}
        httpx.post(f"{base}/v1/remember", json=said, timeout=120).raise_for_status()
        page = visit("view=notes", base=base)
        card(page, "I keep bees.").click()
        expect(page.locator("#detail mark")).to_have_text("I keep bees.")
        page.wait_for_load_state("networkidle")
        metrics = httpx.get(f"{base}/metrics", timeout=120).text
    assert 'memorist_model_calls_total{agent="extractor",outcome="ok"} 1.0' in metrics


def test_it_opens_on_the_profile_where_lines_are_pinned_and_unpinned(visit, store):
    page = visit("user=bea", viewport={"width": 360, "height": 700})
    about, unpinned = (page.get_by_role("region", name=n) for n in ("About the user", "Unpinned"))
    expect(page.get_by_role("region", name="Standing instructions")).to_contain_text(INSTRUCTION)
    expect(about.locator(".line", has_text=ALLERGY)).to_contain_text("3 Feb 2025")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    press(about.locator(".line", has_text=ALLERGY), "Unpin")
    expect(unpinned).to_contain_text(ALLERGY)
    expect(about).not_to_contain_text(ALLERGY)
    assert ALLERGY not in store.profile(user_id="bea").text
    press(unpinned, "Pin")
    expect(about.locator(".line", has_text=ALLERGY)).to_contain_text("pinned")
    expect(unpinned).to_have_count(0)

    open_tab(page, "Sources")
    card(page, "boiler").click()
    press(page.locator("#detail"), "Pin")
    expect(page.locator(".notice")).to_contain_text("Pinned")
    page.keyboard.press("Escape")
    open_tab(page, "Profile")
    expect(about).to_contain_text("boiler")
    expect(page.locator("details .text")).to_have_text(store.profile(user_id="bea").text)
    page.locator("#day").fill("2025-02-10")
    expect(about).not_to_contain_text("boiler")


def test_a_pinned_note_shows_its_quote_and_a_failed_pin_says_why(visit, store, script):
    said = "Last spring we got a greyhound."
    script.queue("extractor", facts(fact("The user got a greyhound.")))
    store.remember(said, user_id="walker", at="2025-07-01")
    page = visit("user=walker&view=notes", refusals=[404])
    card(page, "greyhound").click()
    press(page.locator("#detail"), "Pin")
    open_tab(page, "Profile")
    expect(page.locator(".line q")).to_have_text([said])
    store.forget_user("walker")
    press(page.locator(".line"), "Unpin")
    expect(page.locator(".notice")).to_contain_text("Unpin failed")


def test_the_slider_drives_every_view(visit):
    page = visit(f"user={USER}&view=notes")
    expect(page.locator(".note[data-superseded]")).to_have_text([re.compile(IN_LYON)])
    card(page, IN_PORTO).click()
    page.get_by_role("slider").fill("60")
    expect(page.locator("#moment")).to_contain_text("Apr 2025")
    expect(page.locator(".note")).to_have_count(5)
    expect(card(page, IN_LYON)).not_to_contain_text("superseded")
    expect(page.locator("#detail")).to_contain_text("Not known yet")
    open_tab(page, "Graph")
    expect(page.locator(".edge")).to_have_count(2)
    open_tab(page, "Sources")
    expect(page.locator(".session h3")).to_have_text(["dusty-bench", "introductions"])
    search(page, "Where does Ines live?")
    expect(card(page, IN_LYON)).to_be_visible()
    expect(card(page, MOVE)).to_have_count(0)
    page.locator("#day").fill("2025-08-23")
    expect(card(page, MOVE)).to_be_visible()
    expect(page.locator("#detail .lead")).to_have_text(IN_PORTO)


def test_a_late_response_does_not_replace_a_newer_one(visit):
    page, held = visit(f"user={USER}&view=notes"), []
    expect(page.locator(".note")).to_have_count(11)
    # As if the response had already left the server, too late to be cancelled.
    page.evaluate("() => { const f = fetch; fetch = (u, o) => f(u, { ...o, signal: null }); }")
    page.route("**/v1/graph", lambda route: route.continue_() if held else held.append(route))
    with page.expect_request("**/v1/graph"):
        page.get_by_role("slider").fill("0")
    page.get_by_role("slider").fill("60")
    expect(page.locator(".note")).to_have_count(5)
    with page.expect_request_finished():
        held[0].continue_()
    page.wait_for_timeout(200)
    assert page.locator(".note").count() == 5
    assert page.locator("#tab-notes .count").inner_text() == "5"


def test_the_graph_leads_to_a_notes_sources_links_and_versions(visit):
    page = visit(f"user={USER}&view=graph")
    page.get_by_role("img", name="intent evolution: The plan").focus()
    expect(page.locator(".readout")).to_contain_text("The plan became a workshop")
    expect(page.locator('.edge[data-relation="supersedes"]')).to_have_count(1)
    card(page, IN_PORTO).click()
    expect(page.locator("#detail mark")).to_have_text([MOVE])
    versions = page.get_by_role("region", name="Versions")
    expect(versions.locator(".text")).to_have_text([IN_PORTO, IN_LYON])
    links = page.get_by_role("region", name="Links")
    expect(links).to_contain_text("She prepared for the move")
    links.get_by_role("button", name=IN_LYON).click()
    expect(links).to_contain_text("superseded by")


def test_search_shows_each_signals_share(visit, store):
    page = visit(f"user={USER}&view=notes")
    search(page, "violin workshop")
    best = store.recall("violin workshop", user_id=USER, k=20)[0]
    hit = page.locator(".hit").first
    expect(hit.locator(".text")).to_have_text(best.text)
    shown = dict(
        t.replace("−", "-").rsplit(" ", 1) for t in hit.locator(".share").all_inner_texts()
    )
    shares = {name.replace("_", " "): share for name, share in best.why.items() if share}
    assert {name: float(share) for name, share in shown.items()} == pytest.approx(shares, abs=0.006)
    expect(hit.locator(".shares i")).to_have_count(len(shares))


def test_correcting_and_forgetting(visit, store):
    store.add_facts("My bike is red.", user_id="edited", at="2025-01-01")
    page = visit("user=edited&view=notes", refusals=[400, 422])
    dialog = page.get_by_role("dialog")
    card(page, "My bike is red.").click()
    press(page, "Correct")
    dialog.get_by_role("textbox").fill("  ")
    press(dialog, "Save correction")
    expect(dialog.get_by_role("alert")).to_contain_text("text is empty")
    dialog.get_by_role("textbox").fill("My bike is green.")
    press(dialog, "Save correction")
    expect(card(page, "My bike is green.")).to_contain_text("corrected")
    expect(page.get_by_role("region", name="Versions")).to_contain_text("My bike is red.")

    press(page, "Forget")
    press(dialog, "Cancel")
    expect(dialog).to_have_count(0)
    assert [note.text for note in store.notes(user_id="edited")] == ["My bike is green."]
    press(page, "Forget")
    press(dialog, "Forget")
    expect(page.locator(".notice")).to_contain_text("1 note erased, 2 sources erased")
    expect(page.locator("#view")).to_contain_text("Nothing is stored here yet")
    assert store.sources(user_id="edited") == []
    assert "bike" not in page.content()


def test_with_no_model_sources_come_by_session(visit):
    page = visit(f"user={USER}&view=sources")
    page.get_by_label("User").select_option("plain")
    expect(page.locator("#view")).to_contain_text("Nothing in the profile")
    open_tab(page, "Sources")
    expect(page.locator(".turn .text")).to_have_text(["I sold the hives.", "I keep bees.", "Oh!"])
    card(page, "hives").click()
    press(page, "Forget session")
    press(page.get_by_role("dialog"), "Forget")
    expect(page.locator(".session h3")).to_have_text(["garden"])
    page.get_by_label("Namespace").select_option("office")
    open_tab(page, "Sources")
    expect(page.locator(".turn .text")).to_have_text(["The audit is due."])
    open_tab(page, "Notes")
    expect(page.locator("#view")).to_contain_text("No notes yet")
    open_tab(page, "Work")
    expect(page.get_by_role("region", name="Waiting")).to_contain_text("The audit is due.")


def test_failed_work_is_parked_and_retried(visit, script, open_memory):
    settings = {"background": False, "max_attempts": 2}
    memory = open_memory(model=MODEL, base_url=script.url, settings=settings)
    script.queue(
        "extractor", Fault(401, "bad key"), Fault(401), facts(fact("The user likes figs."))
    )
    with serving(memory) as base:
        page = visit("view=sources", base=base)
        expect(page.locator("#view")).to_contain_text("Nothing is stored here yet")
        memory.remember("I like figs.", user_id="ana")
        press(page, "Refresh")
        expect(card(page, "I like figs.")).to_be_visible()
        open_tab(page, "Work")
        for group, attempts in (("Failed", "1 attempt"), ("Parked", "2 attempts")):
            expect(page.get_by_role("region", name=group)).to_contain_text(attempts)
            press(page, "Retry")
            press(page, "Retry now")
        expect(page.locator(".notice")).to_contain_text("1 note added, 0 failed, 0 left")
        expect(page.locator("#view")).to_contain_text("All caught up")


def test_markup_shows_as_text(visit, store):
    store.add_facts(MARKUP, user_id=MARKUP, namespace=MARKUP)
    store.remember(MARKUP, user_id=MARKUP, namespace=MARKUP, session_id=MARKUP)
    page = visit(f"user={USER}&view=notes")
    injected = page.locator("body script, img[onerror], b:text-is('hi')")
    page.get_by_label("User").select_option(MARKUP)
    open_tab(page, "Notes")
    page.locator(".note", has_text=MARKUP).click()
    expect(page.locator("#detail .lead")).to_have_text(MARKUP)
    expect(page.get_by_label("Namespace")).to_have_text(MARKUP)
    expect(injected).to_have_count(0)
    press(page, "Pin")
    open_tab(page, "Profile")
    expect(page.locator(".line .text")).to_have_text([MARKUP])
    expect(injected).to_have_count(0)
    open_tab(page, "Sources")
    expect(page.locator(".session h3").first).to_have_text(MARKUP)
    search(page, MARKUP)
    expect(page.locator(".hit .text").first).to_have_text(MARKUP)
    press(page, "Forget")
    expect(page.locator("blockquote")).to_have_text(MARKUP)
    expect(injected).to_have_count(0)
    expect(page).to_have_title("Memorist inspector")


def test_many_notes_come_in_pages(visit):
    page = visit("user=many&view=notes")
    expect(page.locator(".pager")).to_contain_text("1–100 of 105 notes")
    expect(page.locator(".note")).to_have_count(100)
    press(page, "Older")
    expect(page.locator(".note .text")).to_have_text(
        [f"Locker {n} is taken." for n in (4, 3, 2, 1, 0)]
    )


def test_it_asks_for_a_key_and_shows_a_refusal(visit, store):
    with serving(store, keys={"right-key-0123456789": USER}) as base:
        page = visit("user=plain&view=notes", base=base, refusals=[401, 403])
        page.get_by_label("API key").fill("wrong")
        press(page, "Unlock")
        expect(page.get_by_role("alert")).to_have_text("The server refused that key.")
        page.get_by_label("API key").fill("right-key-0123456789")
        press(page, "Unlock")
        expect(page.get_by_role("alert")).to_contain_text("This key is tied to another user")
        page.get_by_label("User").select_option(USER)
        open_tab(page, "Notes")
        expect(card(page, IN_PORTO)).to_be_visible()
        press(page, "Change key")
        expect(page.get_by_label("API key")).to_be_visible()
        expect(page.locator(".note")).to_have_count(0)


def test_keyboard_narrow_width_and_themes(visit):
    page = visit(
        f"user={USER}&view=notes", color_scheme="dark", viewport={"width": 360, "height": 700}
    )
    expect(page.locator(".note")).to_have_count(11)
    page.get_by_role("tab", name="Notes").focus()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(page.locator("#detail .lead")).to_contain_text("conservatory")
    page.keyboard.press("Escape")
    expect(card(page, "conservatory")).to_be_focused()
    page.keyboard.press("/")
    page.keyboard.type("violin\n")
    expect(page.locator(".hit").first).to_be_visible()
    page.get_by_role("tab", name="Search").focus()
    for shown in (".turn", ".node", ".note"):
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.keyboard.press("ArrowLeft")
        expect(page.locator(shown).first).to_be_visible()

    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 22)")
    press(page, "Light theme")
    page.reload()
    expect(page.locator("body")).to_have_css("background-color", "rgb(246, 245, 241)")
