"""Adding up the model calls that the ledger has counted."""

from memorist.domain.checks import read_optional_id
from memorist.domain.errors import InvalidInputError
from memorist.domain.results import Usage, UsageReport
from memorist.domain.times import NEVER, micros, read_optional_time
from memorist.services import Services
from memorist.stores.ledger import usage


def read_usage(
    services: Services,
    user_id: object,
    namespace: object,
    since: object,
    as_of: object,
    timezone: object,
) -> UsageReport:
    """Sum the calls made between those times, by agent and by user."""
    user = read_optional_id(user_id, "user_id", services.settings)
    space = read_optional_id(namespace, "namespace", services.settings)
    start = read_optional_time(since, services.zone(timezone), "since")
    first, last = micros(start) if start else -NEVER, services.horizon(as_of, timezone)
    if first > last:
        raise InvalidInputError("since is after as_of, so nothing can match. Swap them.")
    total, by_user = Usage(), dict[str, Usage]()
    with services.store.database.read() as connection:
        for whose, spent in usage.totals(connection, user, space, first, last):
            total += spent
            if whose is not None:
                by_user[whose] = by_user.get(whose, Usage()) + spent
    return UsageReport(**dict(total), by_user=by_user)
