"""A small catalogue, and short ways to say and see who had what."""

FILMS = [
    {"id": "alien", "title": "Alien (1979)", "tags": ["Horror", "Sci-Fi"]},
    {"id": "up", "title": "Up", "description": "A widower flies his house away with balloons."},
    {"id": "heat", "title": "Heat", "tags": ["Crime"]},
]


def had(item_id, day=1, user_id="ana", **more):
    return {"user_id": user_id, "item_id": item_id, "at": f"2024-01-{day:02}", **more}


def activity(memory):
    return memory._services.store.activity()


def counted(memory):
    """Each interaction's item and liking, in the shared order."""
    now = activity(memory)
    items = [now.catalogue.ids[row] for row in now.item]
    return list(zip(items, now.liking.tolist(), strict=True))


def reasons(entries):
    return [entry.reason for entry in entries]
