"""The database under the ledger: its schema, transactions and errors."""

import sqlite3
from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from memorist.domain.errors import StoreError
from memorist.stores.ledger import tables
from memorist.stores.ledger.database import Database, get_property, set_property, settle_property
from tests.support.reading import stored_bytes


def open_database(path):
    return closing(Database(sa.URL.create("sqlite", database=str(path))))


@pytest.fixture
def database(tmp_path):
    with open_database(tmp_path / "100% ledger?.sqlite3") as opened:
        yield opened


def test_the_migrations_build_exactly_the_declared_tables(database):
    with database.read() as connection:
        assert compare_metadata(MigrationContext.configure(connection), tables.metadata) == []
        assert MigrationContext.configure(connection).get_current_revision() == tables.REVISION
        made = dict(connection.execute(sa.text("SELECT name, sql FROM sqlite_master")).all())
    for name, table in tables.metadata.tables.items():
        # Alembic does not compare this, and caches rely on keys never being reused.
        assert ("AUTOINCREMENT" in made[name]) == table.dialect_options["sqlite"]["autoincrement"]


def test_a_failed_write_leaves_nothing(database):
    with pytest.raises(KeyError), database.write() as connection:
        set_property(connection, "colour", "red")
        raise KeyError
    with database.read() as connection:
        assert get_property(connection, "colour") is None


def test_a_read_does_not_see_a_write_made_during_it(database):
    with database.read() as reading:
        assert get_property(reading, "colour") is None
        with database.write() as writing:
            set_property(writing, "colour", "red")
        assert get_property(reading, "colour") is None
    with database.read() as reading:
        assert get_property(reading, "colour") == "red"


def test_the_first_settled_value_stands(database):
    with database.write() as connection:
        assert [settle_property(connection, "colour", c) for c in ("red", "blue")] == ["red", "red"]


def test_compacting_removes_replaced_bytes_from_every_file(database, tmp_path):
    for value in ("zanzibar", "other"):
        with database.write() as connection:
            set_property(connection, "word", value)
    assert b"zanzibar" in stored_bytes(tmp_path)
    database.compact()
    assert b"zanzibar" not in stored_bytes(tmp_path)


def test_a_full_disk_names_the_remedy_and_keeps_earlier_writes(database):
    with database.write() as connection:
        set_property(connection, "colour", "red")
    with pytest.raises(StoreError, match="Free some disk space"), database.write() as connection:
        connection.exec_driver_sql("PRAGMA max_page_count=1")
        set_property(connection, "large", "x" * 100_000)
    with database.read() as connection:
        assert get_property(connection, "colour") == "red"


def test_a_ledger_from_a_newer_version_is_refused(tmp_path):
    with open_database(tmp_path / "ledger") as database, database.write() as connection:
        connection.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(StoreError, match="Upgrade Memorist"):
        open_database(tmp_path / "ledger")


def test_a_file_that_is_no_database_is_refused_and_left_alone(tmp_path):
    path = tmp_path / "ledger"
    path.write_text("shopping list\n" * 50)
    with pytest.raises(StoreError, match="backup"):
        open_database(path)
    assert path.read_text() == "shopping list\n" * 50


@pytest.mark.parametrize("revision", ["0", "ae1027a6acf"])
def test_another_applications_database_is_refused(tmp_path, revision):
    with closing(sqlite3.connect(tmp_path / "app", isolation_level=None)) as other:
        other.execute(f"CREATE TABLE alembic_version AS SELECT '{revision}' AS version_num")
    with pytest.raises(StoreError, match="another application"):
        open_database(tmp_path / "app")
