"""Running the ordinary store and workflow tests on PostgreSQL and a Chroma server."""

from contextlib import closing, contextmanager
from functools import partial

import pytest
from pydantic import SecretStr

from tests.support.reading import ELSEWHERE

_SUBJECTS = """activity catalogue consolidation correcting durability export forgetting
chat_clients forgotten_resends
invariants isolation learning linking memory observing policy_versions
recall_filters recall_links retraction"""
FILES = {f"test_{subject}.py" for subject in _SUBJECTS.split()}
# These look at a store's folder, or open it from another process.
_EMBEDDED_ONLY = {
    "test_a_crash_before_the_flush_leaves_the_scrub_to_the_next_process",
    "test_a_file_in_place_of_the_folder_is_refused",
    "test_a_lost_index_catches_up_by_itself",
    "test_a_process_that_dies_during_a_model_call_loses_nothing",
    "test_a_read_only_folder_names_the_remedy",
    "test_an_unreadable_index_names_the_command_that_mends_it",
    "test_bad_places_are_refused",
    "test_chroma_and_exact_search_agree_and_chroma_holds_no_text",
    "test_a_failed_index_is_reported_and_catches_up",
    "test_another_embedder_is_refused_until_the_store_is_re_embedded",
    "test_two_memories_in_one_process_share_their_folder",
    "test_variables_configure_it_and_arguments_win",
    "test_with_no_arguments_the_default_folder_is_used_and_is_private",
}


def runs_on_servers(item):
    return item.path.name in FILES and item.originalname not in _EMBEDDED_ONLY


@contextmanager
def redirected(postgres, chroma):
    """Within it, each folder that this process opens stands for a database of its own."""
    from memorist.stores.opening import open_store, store_folder

    databases = {}

    def open_on_servers(settings):
        folder = store_folder(settings)
        if folder not in databases:
            folder.mkdir(parents=True, exist_ok=True)
            databases[folder] = postgres.new_database()
        urls = {"database_url": SecretStr(databases[folder]), "chroma_url": chroma.url}
        store = open_store(settings.model_copy(update=urls))
        vectors = partial(served_vectors, chroma.url, store._prefix)
        ELSEWHERE[folder / "chroma"] = vectors
        ELSEWHERE[folder] = lambda: _rows(postgres, databases[folder]) + vectors()
        return store

    with pytest.MonkeyPatch.context() as patch:
        for module in ("services", "retrieval.reindex"):
            patch.setattr(f"memorist.{module}.open_store", open_on_servers)
        yield
    ELSEWHERE.clear()
    for url in databases.values():
        postgres.drop_database(url)


def served_vectors(url, prefix):
    """The bytes of every vector that the server gives out for one store."""
    from memorist.stores.indexes.chroma import ChromaIndex

    with closing(ChromaIndex(None, url, max_open=8)) as index:
        found = [
            index._with(name, lambda collection: collection.get(include=["embeddings"]))
            for name in index.names(prefix)
        ]
    return b"".join(v.astype("<f4").tobytes() for each in found for v in each["embeddings"])


def _rows(postgres, url):
    from memorist.stores.ledger.tables import metadata

    rows = [row for name in metadata.tables for row in postgres.execute(f"TABLE {name}", url)]
    return b" ".join(v if isinstance(v, bytes) else str(v).encode() for row in rows for v in row)
