"""Recommendations from ratings, from what the user said, and from what they ask for now.

python examples/recommend_films.py  # MEMORIST_MODEL is used if it is set
"""

from tempfile import TemporaryDirectory

from memorist import Memory

FILMS = {
    "Alien": ["horror", "science fiction"],
    "The Shining": ["horror"],
    "Halloween": ["horror"],
    "Arrival": ["science fiction", "drama"],
    "Notting Hill": ["romance"],
    "Titanic": ["romance", "drama"],
    "Airplane!": ["comedy"],
}
RATINGS = {"Alien": 5, "The Shining": 5, "Notting Hill": 1}


def show(memory: Memory, heading: str, instruction: str | None = None) -> None:
    print(heading)
    for film in memory.recommend(user_id="ana", instruction=instruction):
        print(f"  {film.title}: {film.reason}")


with TemporaryDirectory() as folder, Memory(folder) as memory:
    memory.add_items([{"id": name, "title": name, "tags": tags} for name, tags in FILMS.items()])
    memory.observe(
        [
            {"user_id": "ana", "item_id": name, "rating": rating, "at": "2025-03-01"}
            for name, rating in RATINGS.items()
        ]
    )
    show(memory, "From her ratings")

    memory.remember("I've gone off horror.", user_id="ana")
    show(memory, "After she has gone off horror")
    show(memory, "Asked for a comedy", instruction="a comedy, please")
