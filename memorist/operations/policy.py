"""Reading the arguments of the calls on one user's policy, or on the global one."""

from memorist.domain import checks
from memorist.domain.checks import Owner
from memorist.domain.errors import InvalidInputError
from memorist.domain.tuning import TuningQuestion
from memorist.importers.tables.questions import read_questions
from memorist.services import Services


def whose_policy(services: Services, user_id: object, namespace: object) -> Owner | None:
    """Return the owner that the arguments name, or None for the global policy."""
    if user_id is not None:
        return checks.read_owner(user_id, namespace, services.settings)
    if namespace is not None:
        raise InvalidInputError("The global policy has no namespace. Name a user, or leave it out.")
    return None


def given_questions(
    services: Services, given: object, owner: Owner | None
) -> list[TuningQuestion] | None:
    if given is None:
        return None
    user_id, namespace = owner or (None, None)
    return read_questions(given, user_id, namespace, services.settings)
