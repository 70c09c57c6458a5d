import re
import shutil
import subprocess
import sys

import pytest

from afterchat.store.models import Record
from tests.support.databases import sql
from tests.support.processes import COMMAND, needs, python

# Each writer is forked from a process that has Django loaded, so that the kills land among writes and not imports.
KILLER = """
import itertools, os, random, signal, time
from afterchat.ops import gateway
from tests.support.cast import Actor

gateway.warm_up()
chance = random.Random(50)
for life in range(50):
    heard, say = os.pipe()
    if not (writer := os.fork()):
        for number in itertools.count():
            title = f"life{life}x{number}"
            os.write(say, f"{Actor('owner').note(title, body=title * 50, link='SHOP-1')} {title}\\n".encode())
    os.close(say)
    with open(heard) as acknowledgements:
        first = acknowledgements.readline()
        time.sleep(chance.uniform(0, 0.05))
        os.kill(writer, signal.SIGKILL)
        os.waitpid(writer, 0)
        print(first + acknowledgements.read(), end="", flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_a_writer_killed_at_random_50_times_loses_no_acknowledged_write(owner):
    task = owner.task()
    acknowledged = dict(line.split() for line in python(KILLER, stdout=subprocess.PIPE).communicate()[0].splitlines())
    assert len({title.partition("x")[0] for title in acknowledged.values()}) == 50
    notes = {note.ref: note for note in Record.objects.filter(type="note")}
    assert acknowledged.items() <= {ref: note.title for ref, note in notes.items()}.items()
    # One that was cut short is there whole, with its link, event and index, or not at all.
    assert {ref for _, ref in owner.links(task)} == set(notes)
    assert len(owner.history(event="note_created", limit=1000).events) == len(notes)
    for ref, note in notes.items():
        assert (note.body, owner.found(note.title)) == (note.title * 50, [ref])


@pytest.mark.sqlite
def test_the_log_is_flushed_to_disk_before_a_write_is_acknowledged(owner, tmp_path):
    """A power cut keeps what was flushed, so this is what surviving one comes down to."""
    strace = [needs(shutil.which("strace"), "strace"), "-fy", "-o", tmp_path / "trace"]
    calls = "--trace=write,pwrite64,fsync,fdatasync"
    subprocess.run([*strace, calls, *COMMAND, "note", "add", "Kept", "-p", "SHOP"], check=True, capture_output=True)
    before_reply, reply, _ = (tmp_path / "trace").read_text().partition("SHOP-N1 created")
    on_the_log = re.findall(r"(\w+)\(\d+<[^>]*afterchat\.db-wal>", before_reply)
    assert reply
    assert "pwrite64" in on_the_log
    assert on_the_log[-1] in ("fsync", "fdatasync")


@pytest.mark.postgres
def test_commits_are_synchronous_even_where_the_database_says_otherwise(store):
    from django.db import connection

    sql(f"ALTER DATABASE {connection.settings_dict['NAME']} SET synchronous_commit = off")
    connection.close()
    assert sql("SHOW synchronous_commit") == [("on",)]
