"""A store with a row in every table, and ways to compare it with its copy."""

from memorist.domain.checks import Owner
from memorist.domain.policy import Policy
from memorist.stores.ledger import policies, tables
from tests.support.data import exports, stock
from tests.support.reading import user

IN_CHROMA = {"index_batch": 1, "exact_search_limit": 0, "background": False}
SECRET = "The spare key is under the green flowerpot."


def said(*texts):
    return [user(text) for text in texts]


def fill_every_table(memory, server):
    exports.fill(memory, server)
    memory.add_items(stock.FILMS)
    memory.observe([stock.had("alien", user_id="dan", rating=4.5)])
    stored = memory.remember(said(SECRET, "I like tea."), user_id="cleo").stored
    memory.forget([stored[0].id], user_id="cleo")
    memory.feedback("where do I live", useful=["oslo"], useless=["bees"], user_id="ana")
    memory.pin(stored[1].id, user_id="cleo")
    store = memory._services.store
    for owner in (None, Owner("ana")):
        policies.promote(store, owner, Policy(), "tuned")
    with store.write(Owner("ana")) as ledger:
        ledger.add(tables.tuning_runs, [{"id": "interrupted", "body": "{}"}])


def ledger_rows(memory):
    with memory._services.store.database.read() as connection:
        return {
            name: sorted(map(tuple, connection.execute(table.select())))
            for name, table in tables.metadata.tables.items()
        }


def index_sizes(memory):
    """For each user, how many vectors Chroma holds, and how many it should."""
    store, held, wanted = memory._services.store, [], []
    for owner in store.owners():
        with store.read(owner) as view:
            held.append(store.index.count(view.collection))
            wanted.append(view.cache.embedded.size)
    return held, wanted
