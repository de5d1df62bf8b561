"""Short ways to write a chat and to look at what a call returned."""

# For each folder whose store is on servers, a function that gives all that they still serve.
ELSEWHERE = {}


def user(content, **fields):
    return {"role": "user", "content": content, **fields}


def assistant(content, **fields):
    return {"role": "assistant", "content": content, **fields}


def texts(found):
    return [item.text for item in found]


def ids(found):
    return [item.id for item in found]


def stored_bytes(folder):
    if served := ELSEWHERE.get(folder.resolve()):
        return served()
    return b"".join(path.read_bytes() for path in folder.rglob("*") if path.is_file())
