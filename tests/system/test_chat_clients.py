"""A chat client, played at random through every door, against a list of what was said."""

import random
from collections import Counter

import pytest

from tests.support.doors import open_doors
from tests.support.reading import assistant, user

pytestmark = pytest.mark.slow

STEPS = 14
MOVES = [
    "send",
    "send",
    "send",
    "repeat",
    "resend",
    "regenerate",
    "edit",
    "fork",
    "fail",
    "forget",
    "new_thread",
]


class Client:
    """`said` is what a memory must hold of the user: each time that something was said, once."""

    def __init__(self, memory, door, seed, *, with_ids, with_threads):
        self.memory, self.door, self.random = memory, door, random.Random(seed)
        self.user_id, self.with_ids, self.with_threads = f"user {seed}", with_ids, with_threads
        self.window = self.random.choice([None, 5])
        self.said, self.forgotten, self.count, self.log = [], set(), 0, []
        self.same_replies = self.random.random() < 0.5
        self.new_thread()

    def new_thread(self):
        self.chat = []
        self.thread = f"thread {self.count}" if self.with_threads else None
        self.send()

    def send(self, text=None):
        self.chat.append(self.message(text))
        self.request()

    def repeat(self):
        """Home, then office, then home again."""
        texts = [m["content"] for m in self.chat if m["role"] == "user"]
        earlier = set(texts[-3:-1]) - {texts[-1]} - self.forgotten
        self.send(min(earlier, default=None))

    def resend(self):
        self.request(self.chat.pop()["content"])

    def regenerate(self):
        self.chat.pop()
        self.request()

    def edit(self):
        *self.chat, old, _ = self.chat
        if old["content"] in self.forgotten or not self.with_ids:
            return self.send()
        self.chat.append(self.message())
        # With no thread's id and no history, a known id on other words may be another chat's.
        if self.thread or len(self.chat) > 1 or self.door.__name__ == "remember":
            self.said.remove(old)
            self.chat[-1]["id"] = old["id"]
        return self.request()

    def fork(self):
        replies = [n for n, message in enumerate(self.chat) if message["role"] == "assistant"]
        del self.chat[self.random.choice(replies) + 1 :]
        self.send()

    def fail(self):
        self.chat.append(self.message())
        self.door(self.user_id, self.chat[-(self.window or 0) :], self.thread, None)
        self.request() if self.random.random() < 0.5 else self.send()

    def forget(self):
        if self.said:
            text = self.random.choice(self.said)["content"]
            ids = [s.id for s in self.memory.sources(user_id=self.user_id) if s.text == text]
            self.memory.forget(ids, user_id=self.user_id)
            self.said = [message for message in self.said if message["content"] != text]
            self.forgotten.add(text)

    def message(self, text=None):
        self.count += 1
        message = user(text or f"Deliver it to locker {1000 + self.count}.")
        self.said.append(message := message | ({"id": f"m{self.count}"} if self.with_ids else {}))
        return message

    def request(self, reply=None):
        self.count += 1
        reply = reply or ("Done." if self.same_replies else f"Reply {self.count}.")
        self.door(self.user_id, self.chat[-(self.window or 0) :], self.thread, f"{reply}\n")
        self.chat.append(assistant(reply))

    def play(self):
        for move in self.random.choices(MOVES, k=STEPS):
            self.log.append(move)
            getattr(self, move)()
            stored = [s for s in self.memory.sources(user_id=self.user_id) if s.role == "user"]
            expected = Counter(message["content"] for message in self.said)
            assert Counter(source.text for source in stored) == expected, (self.user_id, self.log)


@pytest.mark.parametrize("with_threads", [True, False], ids=["threads", "no threads"])
@pytest.mark.parametrize(
    ("door", "with_ids"),
    [("mcp", False), *((d, i) for d in ("remember", "middleware", "proxy") for i in (True, False))],
)
def test_each_message_is_stored_once_until_it_is_forgotten(
    open_memory, door, with_ids, with_threads
):
    first = sum(map(ord, door)) + 10 * with_ids + 100 * with_threads
    with open_doors(open_memory) as (memory, doors):
        for seed in range(first, first + 3):
            Client(memory, doors[door], seed, with_ids=with_ids, with_threads=with_threads).play()
