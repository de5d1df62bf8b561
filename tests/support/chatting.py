"""One user's chat, with a new session and day for each exchange."""

from datetime import date, timedelta
from itertools import count

from tests.support.reading import assistant, user

ANA = {"user_id": "ana"}


class Chat:
    """The first exchange is on 2024-01-01, in the session "s0"."""

    def __init__(self, memory, user_id="ana"):
        self.memory, self.user_id, self._days = memory, user_id, count()

    def say(self, *texts, reply="Okay.", **arguments):
        """Store an exchange for each text, and return the id of the last text."""
        for text in texts:
            day = next(self._days)
            receipt = self.memory.remember(
                [user(text), assistant(reply)],
                user_id=self.user_id,
                session_id=f"s{day}",
                at=date(2024, 1, 1) + timedelta(day),
                **arguments,
            )
        return receipt.stored[0].id

    def profile(self, **arguments):
        return self.memory.profile(user_id=self.user_id, **arguments).text

    def context(self, query, **arguments):
        return self.memory.context(query, user_id=self.user_id, **arguments)

    def instructions(self):
        """The part of the profile that the model is told to follow."""
        return self.profile().partition("Follow them")[2].partition("About the user")[0]
