"""Small files in the layouts of MovieLens and of Amazon's next-item rows."""

import json

KINDS = {"Horror": "Haunted Crypt", "Comedy": "Silly Wedding"}
PER_KIND = 10


def write_csv(path, header, rows):
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{','.join(map(str, row))}\n" for row in [[header], *rows]))


def write_movielens(folder, ratings=None):
    """Films 0 to 9 are horror, 10 to 19 comedy. By default each of 12 users keeps to one kind."""
    films = [
        (kind * PER_KIND + number, f"{title} {number} (1999)", genre)
        for kind, (genre, title) in enumerate(KINDS.items())
        for number in range(PER_KIND)
    ]
    ratings = ratings or [
        (user, user % 2 * PER_KIND + (user // 2 + step) % PER_KIND, 4.5, 1000 * (step + 1) + user)
        for user in range(12)
        for step in range(5)
    ]
    write_csv(folder / "movies.csv", "movieId,title,genres", films)
    write_csv(folder / "ratings.csv", "userId,movieId,rating,timestamp", ratings)
    return folder


def write_amazon(folder, valid, test):
    for name, rows in (("valid.csv", valid), ("test.csv", test)):
        write_csv(folder / name, "user_id,history_item_ids,item_id", rows)
    item = {"description": "['', 'Writes well.', \"It's blue.\"]", "brand": "Acme"}
    items = {str(number): item | {"title": f"Pen {number}"} for number in range(12)}
    (folder / "items.json").write_text(json.dumps(items))
    return folder
