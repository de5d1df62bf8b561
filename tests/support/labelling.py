"""An app's categories and profile schema, and a scripted labeller for them."""

from typing import Literal

from pydantic import BaseModel

CATEGORIES = {"account": "Plans and billing", "health": "Allergies and medication"}


class Sizes(BaseModel):
    shoe: int | None = None


class Customer(BaseModel):
    plan: Literal["free", "pro"] | None = None
    city: str | None = None
    sizes: Sizes = Sizes()
    allergies: list[str] = []
    contacts: dict[str, str] = {}


# The category and the values of a note that holds those words.
LABELS = {
    "free plan": ("account", [("plan", "free")]),
    "pro plan": ("account", [("plan", "pro")]),
    "Bergen": ("", [("city", "Bergen")]),
    "Tromsø": ("", [("city", "Tromsø")]),
    "size 39": ("", [("sizes.shoe", "39")]),
    "allergic to wool": ("health", [("allergies", "wool")]),
    "allergic to latex": ("Health", [("allergies", "latex")]),
    "outgrown": ("health", [("allergies", "Wool", True)]),
    "a.b@example.org": ("", [("contacts.work.mail", "a.b@example.org")]),
}


def labelling(labels=LABELS):
    """A labeller that goes by the first of those words that a note holds."""

    def label(line):
        category, values = next((labels[words] for words in labels if words in line), ("", []))
        listed = [dict(zip(("field", "value", "ended"), one, strict=False)) for one in values]
        return {"category": category, "values": listed}

    return lambda request: {"labels": {n: label(line) for n, line in request.lines.items()}}
