import asyncio
import subprocess
from contextlib import ExitStack

import pytest

from tests.support.processes import python, stdio_chat

APPENDER = """
import sys
from tests.support.cast import Actor

writer = Actor("owner")
writer.read("SHOP-N1")
print("ready", flush=True)
sys.stdin.read()
for number in range(25):
    writer.update_note(ref="SHOP-N1", append=f"{sys.argv[1]}.{number}")
"""


def test_eight_processes_appending_to_one_note_lose_nothing(owner):
    ref = owner.note()
    with ExitStack() as stack:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        writers = [stack.enter_context(python(APPENDER, name, **pipes)) for name in range(8)]
        assert [writer.stdout.readline() for writer in writers] == ["ready\n"] * 8
        for writer in writers:
            writer.stdin.close()
        assert [writer.wait() for writer in writers] == [0] * 8
    note = owner.read(ref)
    assert sorted(note.body.split("\n")) == sorted(f"{name}.{number}" for name in range(8) for number in range(25))
    assert note.revision == 201


@pytest.mark.anyio
async def test_four_servers_saving_25_notes_each_keep_all_100(codex):
    async def save(server):
        async with stdio_chat("--agent", "codex") as chat:
            return await asyncio.gather(*(chat.create_note(project="SHOP", title=f"{server}.{n}") for n in range(25)))

    replies = [reply for batch in await asyncio.gather(*map(save, range(4))) for reply in batch]
    kept = {item.ref: item.title for item in codex.list_items(type="note", limit=200).items}
    assert len(kept) == 100
    assert kept == {reply.split()[0]: reply.splitlines()[0].split()[-1] for reply in replies}
