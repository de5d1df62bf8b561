"""What `memorist demo` is told, and what it asks. Every result is worked out as it runs."""

from typing import NamedTuple

USER = "noor"

# Each day's turns alternate between the user and the assistant.
SESSIONS = {
    "2025-01-12": (
        "I live in Leeds, in a flat above a bakery, and I work as a nurse on night shifts.",
        "Nights are hard. What helps you wind down?",
        "Playing the cello, badly. And I'm allergic to peanuts, so the bakery is off limits.",
        "Then I'll keep peanuts out of any recipe that I suggest.",
    ),
    "2025-03-09": (
        "Yesterday I adopted a greyhound called Biscuit.",
        "Congratulations! How is he settling in?",
        "He's terrified of the stairs. His insurance policy is PX-20417, in case I lose it.",
        "Many greyhounds have never seen stairs. Go one step at a time, with treats.",
    ),
    "2025-06-21": (
        "Big news: I live in Glasgow now. I moved last week, to be near my sister Amira.",
        "That's a big change. Have you found work there?",
        "Yes, at the children's hospital. Day shifts, at last.",
        "You'll get your evenings back.",
    ),
}

FACTS_STATED = "2025-06-22"
FACTS = (
    "Noor's train leaves at 07:15 on Mondays.",
    "Noor's train leaves at 07:15 on Mondays",
    "Noor's train leaves at 09:40 on Fridays.",
)


class DemoQuestion(NamedTuple):
    text: str
    point: str
    as_of: str | None = None


SEARCHES = (
    DemoQuestion("Which musical instrument?", "by meaning"),
    DemoQuestion("PX-20417", "by an exact code"),
    DemoQuestion("What happened on 8 March 2025?", 'by date: the day that "yesterday" meant'),
)
QUESTIONS = (
    DemoQuestion("Where do I live now?", "today"),
    DemoQuestion("Where do I live now?", "as of 1 February 2025", as_of="2025-02-01"),
    DemoQuestion("What is my favourite film?", "never mentioned"),
)
