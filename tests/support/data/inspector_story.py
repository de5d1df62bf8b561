"""A year of one user's chat, with a scripted model's notes, for the inspector's tests and images.

`python -m tests.support.data.inspector_story` redraws docs/images/.
"""

import shutil
import tempfile
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from memorist import Memory
from tests.support.paths import CHECKOUT
from tests.support.scripted import MODEL, ScriptedServer, fact, facts, linking, replacing, verdicts
from tests.support.serving import serving

USER = "ines"
IN_LYON, IN_PORTO = "Ines lives in Lyon.", "Ines lives in Porto."
MOVE = "I live in Porto now."

# Each session: when, what the user said, the reply, and the notes.
SESSIONS = {
    "introductions": (
        "2025-01-14T19:05",
        "I live in Lyon, near the river. I restore violins for a living. My father lives in Porto.",
        "That sounds like patient work. Do you see him often?",
        [IN_LYON, "Ines restores violins for a living.", "Ines's father lives in Porto."],
    ),
    "dusty-bench": (
        "2025-03-02T08:40",
        "Rosewood dust gives me asthma. I am saving for a workshop of my own with clean air.",
        "Good extraction at the bench would help in the meantime.",
        ["Rosewood dust gives Ines asthma.", "Ines is saving for a workshop of her own."],
    ),
    "family": (
        "2025-05-19T21:15",
        "My father needs help after his hip operation. I am learning Portuguese in the evenings.",
        "I hope he mends quickly. Shall we practise a little each day?",
        [
            "Ines's father needs help after his hip operation.",
            "Ines is learning Portuguese in the evenings.",
        ],
    ),
    "the-move": (
        "2025-08-23T12:30",
        f"The boxes are finally unpacked! {MOVE} I swim in the sea every morning.",
        "Welcome to Porto. How is the water?",
        [IN_PORTO, "Ines swims in the sea every morning."],
    ),
    "opening-day": (
        "2025-11-08T17:50",
        "I opened a violin workshop in Bonfim. The conservatory sends me its cellos to repair.",
        "Congratulations! That is a fine first customer.",
        [
            "Ines opened a violin workshop in Bonfim.",
            "The conservatory sends Ines its cellos to repair.",
        ],
    ),
}
# By a note's second word.
TYPES = {"opened": "episodic", "swims": "preference", "is": "project_state"}
LINKS = [
    ("restores violins", "Rosewood", "complementary", "Her trade exposes her to the dust"),
    ("Rosewood", "saving", "cross_domain", "Her health is why she wants her own space"),
    ("saving", "opened", "intent_evolution", "The plan became a workshop"),
    ("opened", "conservatory", "complementary", "The workshop's first customer"),
    ("restores violins", "opened", "shared_topic", "Both are about her trade"),
    ("father lives", "hip", "shared_topic", "Both are about her father"),
    ("hip", "Ines lives in Porto", "cross_domain", "She moved to where her father needs help"),
    ("learning", "Ines lives in Porto", "intent_evolution", "She prepared for the move"),
    ("swims", "Ines lives in Porto", "complementary", "A habit of her new home"),
]


def tell_story(memory, server, user_id=USER):
    server.always("router", _route)
    server.always("linker", _link)
    for session_id, (at, said, reply, notes) in SESSIONS.items():
        server.queue("extractor", facts(*map(_fact, notes)))
        messages = [
            {"role": "user", "name": "Ines", "content": said},
            {"role": "assistant", "content": reply},
        ]
        receipt = memory.remember(messages, user_id=user_id, session_id=session_id, at=at)
        assert len(receipt.added) == len(notes), receipt


def _fact(text):
    slot = {"subject": "Ines", "attribute": "home"} if text in (IN_LYON, IN_PORTO) else {}
    slot |= {"quotes": [MOVE]} if text == IN_PORTO else {}
    return fact(text, 1, type=TYPES.get(text.split()[1], "semantic"), **slot)


def _route(request):
    moved = verdicts("replace", stored_about="Ines: home", new_about="Ines: home")(request)
    apart = verdicts("separate")(request)
    pairs = zip(request.lines.values(), moved["verdicts"], apart["verdicts"], strict=True)
    return {"verdicts": [a if IN_LYON in line and IN_PORTO in line else b for line, a, b in pairs]}


def _link(request):
    replies = (linking((a, b), relation=kind, reason=why)(request) for a, b, kind, why in LINKS)
    moved = replacing((IN_PORTO, IN_LYON), about="Ines: home")(request)
    return moved | {"links": [link for reply in replies for link in reply["links"]]}


@contextmanager
def chromium():
    flags = ["--disable-gpu", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=flags)


def draw_images(folder):
    with (
        tempfile.TemporaryDirectory() as store,
        ScriptedServer() as server,
        Memory(store, model=MODEL, base_url=server.url) as memory,
        serving(memory) as url,
        chromium() as browser,
    ):
        tell_story(memory, server)
        for theme, view in (("light", "notes"), ("dark", "graph")):
            page = browser.new_page(color_scheme=theme, viewport={"width": 1280, "height": 920})
            page.goto(f"{url}/#view={view}")
            page.get_by_role("button", name=IN_PORTO).click()
            page.locator("mark").wait_for()
            if view == "graph":
                page.get_by_role("img", name="She moved").focus()
                page.mouse.move(0, 0)
                page.wait_for_timeout(300)
            page.screenshot(path=folder / f"inspector-{theme}.png")
        _draw_profile(memory, server, browser, url, folder)


def _draw_profile(memory, server, browser, url, folder):
    said = "Always answer in British English. I have a severe peanut allergy."
    marked = {
        "Always answer Ines in British English.": "instruction",
        "Ines has a severe peanut allergy.": "safety",
    }
    server.queue("extractor", facts(*(fact(text, 1, profile=k) for text, k in marked.items())))
    message = {"role": "user", "name": "Ines", "content": said}
    memory.remember(message, user_id=USER, session_id="house-rules", at="2025-11-20T09:00")
    memory.pin(next(n.id for n in memory.notes(user_id=USER) if "hip" in n.text), user_id=USER)
    page = browser.new_page(color_scheme="light", viewport={"width": 1280, "height": 920})
    page.goto(url)
    page.locator(".line").first.wait_for()
    page.screenshot(path=folder / "inspector-profile.png")


if __name__ == "__main__":
    draw_images(CHECKOUT / "docs" / "images")
