"""Unrelated notes that make a store as full as one that has long been in use.

Those on the user avoid what histories tell of, such as work, home, health, diet and family. Those
on other people do not, so that they resemble a history's notes. No two share subject and attribute.
"""

import io
import json
import random
from datetime import datetime, timedelta
from itertools import chain, product, zip_longest
from typing import Any, NamedTuple

from memorist.domain.notes import NOTE_PREFIX, Note, NoteRecord, Provenance, Quote
from memorist.domain.sources import STATED_FACT, Source
from memorist.memory import Memory

FILLER_SOURCE, FILLER_NOTE = "filler-", f"{NOTE_PREFIX}filler_"
_SEED = 1
_SPREAD = timedelta(days=300)

# The attribute, the sentence, the things that each get one sentence, and the details to draw from.
_ABOUT_THE_USER = [
    (
        "place of the {0}",
        "The user keeps the {0} {1}.",
        "spare fuses, sewing kit, tape measure, wrapping paper, shoe polish, picnic blanket, "
        "clothes pegs, playing cards, candles, old postcards, hex keys, ball of string, torch, "
        "stamps, tea lights, spare buttons, sandpaper, hot-water bottle, stapler, dominoes",
        "in a shoebox, in a biscuit tin, in a wicker basket, in a canvas bag, in a wooden crate",
    ),
    (
        "colour of the {0}",
        "The user's {0} is {1}.",
        "umbrella, doormat, watering can, pencil case, bath mat, teapot, key ring, dustpan, "
        "laundry basket, alarm clock, oven glove, bookmark, fruit bowl, ironing board, lampshade, "
        "colander, coat hook, soap dish, woolly hat, deckchair",
        "dark green, mustard yellow, navy blue, bright orange, pale grey, striped red and white",
    ),
    (
        "documentary on {0}",
        "The user once watched a documentary on {0} and found it {1}.",
        "lighthouses, glassblowing, octopuses, the Silk Road, volcanoes, typefaces, comets, "
        "cave paintings, airships, clockmaking, coral reefs, windmills, Antarctic stations, "
        "suspension bridges, origami, salt mines, puppetry, mapmaking, glaciers, steam engines",
        "gripping, too long, oddly calming, hard to follow, beautifully filmed",
    ),
    (
        "sighting of a {0}",
        "The user once saw a {0} {1}.",
        "kestrel, double rainbow, hot-air balloon, hedgehog, shooting star, kingfisher, "
        "vintage tractor, stilt walker, barn owl, brass band, dragonfly, film crew, peacock, "
        "horse-drawn cart, woodpecker, unicyclist, swarm of starlings, tall ship, toad, glider",
        "from a bus, on a school trip, from a footbridge, through binoculars, just after dawn",
    ),
    (
        "learning to {0}",
        "The user learnt to {0} {1}.",
        "whistle, fold a paper crane, tie a bowline, skim stones, shuffle cards, darn a sock, "
        "read a compass, juggle, find the Pole Star, sharpen a pencil with a knife, fly a kite, "
        "do a coin trick, press flowers, build a sandcastle, plait rope, spin a top, use an "
        "abacus, make shadow puppets, play marbles, write in mirror script",
        "as a child, from a library book, at a summer fair, from a classmate, by trial and error",
    ),
    (
        "opinion of {0}",
        "The user thinks that {0} are {1}.",
        "snow globes, fridge magnets, wind chimes, lava lamps, garden gnomes, sundials, "
        "revolving doors, cuckoo clocks, bean bags, hedge mazes, weather vanes, pop-up books, "
        "kaleidoscopes, rocking chairs, spiral staircases, paperweights, yo-yos, hourglasses, "
        "music boxes, ships in bottles",
        "charming, overrated, a little silly, underrated, cleverly made",
    ),
]
_FIRST_NAMES = (
    "Ansel, Briony, Caspian, Delphine, Evander, Fenella, Gulliver, Hesper, Isidore, Jocasta, "
    "Kester, Leocadia, Mungo, Nerys, Osric, Perpetua, Quillon, Rosalind, Stellan, Thisbe, Ulric, "
    "Verity, Wystan, Xanthe, Yorick, Zinnia"
)
_SURNAMES = (
    "Ashgrove, Birtwistle, Coldwell, Dunmore, Eastlake, Farthing, Greenhalgh, Hollis, Inchbald, "
    "Jessop, Kettleby, Larkin, Marchbank, Nettleship, Oakshott, Pellow, Quarrie, Ruddock, "
    "Sallow, Thackray, Umpleby, Varley, Winstanley, Yelland"
)
_TIES = "an old classmate, a former neighbour, a pen friend, an acquaintance, a friend of a friend"
_ABOUT_OTHERS = [
    ("city", "lives in {}", "Tartu, Hobart, Ghent, Dunedin, Tromsø, Valdivia, Trieste, Halifax"),
    ("job", "works as {}", "a piano tuner, a surveyor, an archivist, a ferry pilot, a locksmith"),
    ("pet", "has {}", "a tortoise called Biscuit, two canaries, an old greyhound, three goldfish"),
    ("hobby", "spends weekends {}", "fencing, restoring radios, birdwatching, weaving, caving"),
    ("favourite food", "loves {}", "rhubarb crumble, pickled herring, plum dumplings, leek soup"),
    ("vehicle", "gets about {}", "on a tandem, in an old Saab, by moped, in a camper van, by tram"),
    ("birthday", "has a birthday on {}", "9 February, 23 April, 2 July, 17 October, 30 November"),
    ("instrument", "plays {}", "the bassoon, the accordion, the banjo, the tuba, the zither"),
    ("language studied", "is learning {}", "Icelandic, Welsh, Basque, Maltese, Esperanto"),
    ("allergy", "is allergic to {}", "birch pollen, nickel, wool, horses, celery"),
]
_FACTS_FOR_A_PERSON = 4


class FillerFact(NamedTuple):
    subject: str
    attribute: str
    text: str


def filler_facts() -> list[FillerFact]:
    """All the filler that there is, always in one order: on the user and on others in turn."""
    draw = random.Random(_SEED)
    own = [
        FillerFact("user", name.format(thing), text.format(thing, draw.choice(_listed(details))))
        for name, text, things, details in _ABOUT_THE_USER
        for thing in _listed(things)
    ]
    people = [" ".join(name) for name in product(_listed(_FIRST_NAMES), _listed(_SURNAMES))]
    draw.shuffle(own)
    draw.shuffle(people)
    others = []
    for person in people:
        who = f"{person}, {draw.choice(_listed(_TIES))} of the user's,"
        for attribute, says, values in draw.sample(_ABOUT_OTHERS, _FACTS_FOR_A_PERSON):
            text = f"{who} {says.format(draw.choice(_listed(values)))}."
            others.append(FillerFact(person, attribute, text))
    return list(filter(None, chain.from_iterable(zip_longest(own, others))))


def store_filler(memory: Memory, user: str, facts: list[FillerFact], before: datetime) -> None:
    """Restore the facts as finished notes. `add_facts` would ask a model, or leave them pending."""
    rows: list[dict[str, Any]] = []
    for number, fact in enumerate(facts):
        at = before - timedelta(days=1) - _SPREAD * (1 - number / len(facts))
        id = f"{FILLER_SOURCE}{number}"
        source = Source(id=id, kind=STATED_FACT, at=at, recorded_at=at, text=fact.text)
        note = Note(
            id=f"{FILLER_NOTE}{number}",
            **fact._asdict(),
            source_ids=[id],
            quotes=[Quote(source_id=id, text=fact.text)],
            profile="none",
            at=at,
            stated_at=at,
            effective_at=at,
            recorded_at=at,
        )
        record = NoteRecord(note=note, trail=Provenance(sources=[id]))
        owner = {"user_id": user, "namespace": "default"}
        rows.append({"type": "source", **owner, "data": source.model_dump(mode="json")})
        rows.append({"type": "note", **owner, "data": record.model_dump(mode="json")})
    header = {"type": "header", "format": "memorist-export", "version": 1}
    lines = map(json.dumps, [header, *rows, {"type": "end", "rows": len(rows)}])
    memory.restore(io.StringIO("\n".join(lines)))


def _listed(text: str) -> list[str]:
    return text.split(", ")
