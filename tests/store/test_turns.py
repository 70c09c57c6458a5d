"""Writers take turns: in the order in which they came, and never while another checkpoints."""

import signal
import sqlite3
import subprocess
import time
from contextlib import ExitStack, closing, contextmanager
from itertools import pairwise

import pytest
from django.db import OperationalError, connection, transaction

from afterchat.store import engine, ledger, tables
from afterchat.store.models import Record, Setting
from afterchat.system import turns
from tests.support.databases import sql
from tests.support.processes import python

WRITER = """
import sys
from afterchat.system import turns
from tests.support.cast import Actor

turns.PASSED_OVER_AFTER_S = 600  # However busy the machine is.
writer = Actor("owner")
writer.list_items()
print("ready", flush=True)
for line in sys.stdin:
    writer.note(line.strip())
"""


@contextmanager
def writers(count):
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        started = [stack.enter_context(python(WRITER, **pipes)) for _ in range(count)]
        for writer in started:
            stack.callback(writer.kill)
        assert [writer.stdout.readline() for writer in started] == ["ready\n"] * count
        yield started


def waiting():
    if engine.is_sqlite():
        return len(turns.waiting_in(connection.connection.turn.queue))
    ours = "(SELECT oid FROM pg_database WHERE datname = current_database())"
    return sql(f"SELECT count(*) FROM pg_locks WHERE NOT granted AND database = {ours}")[0][0]


def queue_up(writer, title):
    """Call it while the store is held."""
    before, deadline = waiting(), time.monotonic() + 60
    print(title, file=writer.stdin, flush=True)
    while waiting() == before:
        assert time.monotonic() < deadline
        time.sleep(0.01)


def titles():
    return list(Record.objects.order_by("pk").values_list("title", flat=True))


@pytest.fixture
def nobody_is_passed_over(monkeypatch):
    monkeypatch.setattr(turns, "PASSED_OVER_AFTER_S", 600)


def test_whoever_writes_again_at_once_goes_behind_all_who_wait(owner, nobody_is_passed_over):
    with writers(3) as others:
        with ledger.writing(owner.caller):
            for writer, title in zip(others, ("first", "second", "third"), strict=True):
                queue_up(writer, title)
        owner.note("again")
    assert titles() == ["first", "second", "third", "again"]


def test_a_writer_gets_the_next_turn_within_an_imports_batch(owner, nobody_is_passed_over, monkeypatch):
    from afterchat.store.index import writer as index

    index_all_new = index.index_all_new
    monkeypatch.setattr(ledger, "TURN_S", 0)
    with writers(1) as [other]:

        def while_another_comes(records):
            if [old_id for _, old_id in records] == ["b"]:
                queue_up(other, "meanwhile")
            index_all_new(records)

        monkeypatch.setattr(index, "index_all_new", while_another_comes)
        batch = {
            "records": [{"id": name, "line": 1, "title": name} for name in "abc"],
            "comments": [{"id": "a", "line": 1, "number": number, "text": "Said"} for number in (1, 2)],
            "links": [{"id": "a", "line": 1, "relation": "blocked_by", "target": "c"}],
        }
        report = owner.import_batch(project="NEW", source="test", **batch)
        assert titles() == ["a", "b", "meanwhile", "c"]
    assert (report.project_created, report.tasks, report.comments, report.links) == (True, 3, 2, 1)


def test_reindex_takes_a_turn_for_each_share_and_rebuilds_no_sound_index(owner, monkeypatch):
    from django.test.utils import CaptureQueriesContext

    for number in range(3):
        owner.note(f"Note {number}")
    monkeypatch.setattr(ledger, "TURN_S", 0)
    with CaptureQueriesContext(connection) as queries:
        assert owner.reindex().records == 3
    statements = [query["sql"] for query in queries]
    assert not [one for one in statements if "'rebuild'" in one or one.startswith("CREATE INDEX")]
    turns_taken = "\n".join(statements).split("COMMIT")
    assert [count for turn in turns_taken if (count := turn.count('DELETE FROM "store_tag"'))] == [1, 1, 1]


@pytest.mark.sqlite
@pytest.mark.parametrize("end", [signal.SIGKILL, signal.SIGSTOP])
def test_a_waiter_that_is_killed_or_stopped_is_passed_over(owner, end):
    with writers(1) as [other]:
        with ledger.writing(owner.caller):
            queue_up(other, "late")
            other.send_signal(end)
        owner.note("meanwhile")
        assert titles() == ["meanwhile"]
        assert not list(connection.connection.turn.queue.iterdir())
        if end == signal.SIGSTOP:
            other.send_signal(signal.SIGCONT)
            other.communicate()
            assert titles() == ["meanwhile", "late"]


HOLDER = """
import sys
from afterchat.ops import gateway
gateway.open_store()
from django.db import transaction
with transaction.atomic():
    print("holding", flush=True)
    sys.stdin.read()
"""


@pytest.mark.sqlite
def test_a_stopped_holder_is_waited_for_in_vain_and_a_killed_one_is_not(owner):
    with python(HOLDER, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        try:
            holder.stdout.readline()
            holder.send_signal(signal.SIGSTOP)
            sql("PRAGMA busy_timeout = 50")
            assert owner.listed(type="note") == []
            assert "The store is busy" in owner.refused("create_note", project="SHOP", title="Early")
        finally:
            holder.kill()
    assert owner.note() == "SHOP-N1"
    assert sql("PRAGMA busy_timeout") == [(30_000,)]


@pytest.mark.sqlite
def test_a_queue_that_cannot_be_written_stops_no_writer(owner, store):
    (store / "afterchat.db-queue").touch()
    with writers(2) as others:
        for writer in others:
            writer.stdin.write("A note\n" * 5)
            writer.stdin.close()
        assert [writer.wait() for writer in others] == [0, 0]
    assert owner.read("SHOP-N1").title == "A note"


# Another process, which says for each line that it is sent whether it could have begun a write just then.
ONLOOKER = """
import sys
from pathlib import Path
from afterchat.system.turns import Turn

turn = Turn(Path(sys.argv[1]))
for line in sys.stdin:
    is_free = turn.take_if_free()
    turn.end()
    print("free" if is_free else "held", flush=True)
"""


def in_a_transaction():
    with transaction.atomic():
        Setting.objects.create(name="a", value=1)


def within_a_read():
    sql("BEGIN DEFERRED")
    Setting.objects.create(name="a", value=1)
    sql("COMMIT")


def many_at_once():
    with connection.cursor() as cursor:
        cursor.executemany("INSERT INTO store_setting (name, value) VALUES (%s, '1')", [("a",), ("b",)])


def migrating():
    with tables.altering():
        sql("CREATE TABLE another (id)")


WRITES = {
    "in a transaction": in_a_transaction,
    "outside any": lambda: Setting.objects.create(name="a", value=1),
    "returning rows": lambda: sql(
        "INSERT INTO store_setting (name, value) VALUES ('a', '1'), ('b', '1') RETURNING name"
    ),
    "after WITH": lambda: sql(
        "WITH one AS (SELECT 'a', '1') INSERT INTO store_setting (name, value) SELECT * FROM one"
    ),
    "within a read": within_a_read,
    "many at once": many_at_once,
    "a migration": migrating,
    "a checkpoint": engine.forget_deleted,
    "VACUUM": engine.scrub_sqlite,
}


@pytest.mark.sqlite
@pytest.mark.parametrize("write", WRITES.values(), ids=WRITES)
def test_the_log_and_the_database_change_only_while_other_processes_are_held_off(owner, store, write):
    """SQLite's WAL-reset bug needs one connection to commit while another starts a checkpoint."""
    files = [store / "afterchat.db", store / "afterchat.db-wal"]
    sql("PRAGMA wal_autocheckpoint = 1")
    with python(ONLOOKER, files[0], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as onlooker:
        turn, seen = connection.connection.turn, []

        def look():
            print(file=onlooker.stdin, flush=True)
            # Reading them here would drop this process's locks on them.
            digests = subprocess.run(["cksum", *files], capture_output=True, text=True, check=True).stdout
            seen.append((onlooker.stdout.readline().strip(), digests.splitlines()))

        def looking_around(step):
            return lambda: (look(), done := step(), look(), done)[-1]

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(turn, "take_if_free", looking_around(turn.take_if_free))
            patch.setattr(turn, "end", looking_around(turn.end))
            look()
            write()
            sql("SELECT 1 FROM store_head")  # A checkpoint that is still due would follow any statement.
            look()
    changes = [(before, after) for before, after in pairwise(seen) if before[1] != after[1]]
    assert {(before[0], after[0]) for before, after in changes} == {("held", "held")}
    assert seen[0][1][0] != seen[-1][1][0], "No checkpoint was made"
    assert seen[-1][0] == "free"


@pytest.mark.sqlite
def test_the_turn_ends_with_a_write_that_fails_and_with_a_closed_connection(owner, store):
    another = turns.Turn(store / "afterchat.db")
    with closing(sqlite3.connect(store / "afterchat.db", isolation_level=None)) as other_program:
        other_program.execute("BEGIN IMMEDIATE")
        sql("PRAGMA busy_timeout = 10")
        with pytest.raises(OperationalError, match="locked"):
            in_a_transaction()
    assert another.take_if_free()
    another.end()
    sql("BEGIN IMMEDIATE")
    assert not another.take_if_free()
    connection.close()
    assert another.take_if_free()
    another.end()


@pytest.mark.sqlite
def test_a_purge_that_waits_for_a_reader_lets_others_write(owner, store, nobody_is_passed_over, monkeypatch):
    ref = owner.note()
    with closing(sqlite3.connect(store / "afterchat.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM store_head").fetchall()

        def between_attempts(_):
            assert not connection.connection.turn.is_held
            reader.execute("COMMIT")

        monkeypatch.setattr(engine.time, "sleep", between_attempts)
        purged = owner.purge(ref=ref)
        assert not reader.in_transaction
    assert not [place for place in purged.out_of_reach if "free pages" in place]
