"""Who is calling, and whose memory they may touch."""

import hashlib
import hmac
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from fastapi.security import HTTPBearer

from memorist.domain.errors import InvalidInputError
from memorist.domain.inputs.sharing import AlsoRead
from memorist.interfaces.http.errors import ForbiddenError, UnauthorizedError

Tie = str | Sequence[str] | None
"""A key's only user; or a list of that user and those it may also read; or None for everyone."""


@dataclass(frozen=True)
class Access:
    """What a key allows: one user's memory or, with no `only_user`, everyone's."""

    only_user: str | None = None
    readable: tuple[str, ...] = ()
    """The other users whom it may name in `also_read`."""

    @classmethod
    def of(cls, tie: Tie) -> "Access":
        if tie is None:
            return cls()
        users = [tie] if isinstance(tie, str) else list(tie)
        if not users or not all(isinstance(user, str) and user for user in users):
            raise InvalidInputError("A key or its user is empty. Give None for every user.")
        return cls(users[0], tuple(users[1:]))

    def require_readable(self, also_read: AlsoRead) -> None:
        allowed = (None, self.only_user, *self.readable)
        if self.only_user is not None and any(e.get("user_id") not in allowed for e in also_read):
            raise ForbiddenError(
                "also_read names a user whom this key may not read. Grant it as KEY:USER +OTHER."
            )

    def user(self, requested: str | None) -> str:
        """The user that a call for one user works on."""
        user = self.user_or_everyone(requested)
        if user is None:
            raise InvalidInputError("user_id is missing. Name the user whose memory this is.")
        return user

    def user_or_everyone(self, requested: str | None) -> str | None:
        if self.only_user is None:
            return requested
        if requested not in (None, self.only_user):
            raise ForbiddenError("This key is tied to another user. Use that user's own key.")
        return self.only_user

    def require_everyone(self, what: str) -> None:
        if self.only_user is not None:
            raise ForbiddenError(f"{what} spans all users. Use a key that is tied to no user.")


class Keyring:
    """With no keys, everyone is let in."""

    def __init__(self, keys: Mapping[str, Tie]) -> None:
        if not all(map(str.strip, keys)):
            raise InvalidInputError("A key or its user is empty. Give None for every user.")
        self._entries = [(_digest(key), Access.of(tie)) for key, tie in keys.items()]

    def admit(self, request: Request) -> Access:
        if not self._entries:
            return Access()
        scheme, _, key = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            raise UnauthorizedError("This server needs a key. Send `Authorization: Bearer KEY`.")
        # Digests have one length and all are compared, so the time taken tells nothing of a key.
        given = _digest(key.strip())
        found = [access for known, access in self._entries if hmac.compare_digest(known, given)]
        if not found:
            raise UnauthorizedError("That key is unknown. Use one of this server's keys.")
        return found[0]


def _digest(key: str) -> bytes:
    return hashlib.sha256(key.encode()).digest()


_DESCRIBED = HTTPBearer(auto_error=False, description="Needed if the server has keys.")


async def _caller(request: Request, _scheme: Annotated[object, Depends(_DESCRIBED)]) -> Access:
    keyring: Keyring = request.app.state.keyring
    return keyring.admit(request)


Caller = Annotated[Access, Depends(_caller)]
