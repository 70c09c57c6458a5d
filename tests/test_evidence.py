"""From a file to a note that cites it, as a model does it."""

import asyncio
import base64
import os
import re
import subprocess
import threading
from shutil import which

import pytest

from tests.support.files import image, log, sample, site, zipped
from tests.support.processes import afterchat, http, http_chat, needs, repository, serving, stdio_chat

pytestmark = [pytest.mark.anyio, pytest.mark.sqlite]


@pytest.fixture
def shop(store, tmp_path):
    folder = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=folder)
    return folder


async def test_a_model_stores_finds_reads_and_cites(shop):
    (shop / "report.pdf").write_bytes(sample("report.pdf"))
    logs = zipped({"logs/web.log": log(300), "logs/db.log": log(900, L612="FATAL out of memory building the index")})
    async with stdio_chat(cwd=shop) as chat:
        assert (await chat.create_file(path="report.pdf")).startswith("SHOP-F1 ")
        assert (await chat.create_file(name="logs.zip", base64=base64.b64encode(logs).decode())).startswith("SHOP-F2 ")
        citations = []
        for query, sentence in [("почему отложили миграцию", "Миграцию базы отложили"), ("memory fatal", "612| FATAL")]:
            citations.append(re.search(r"SHOP-F\d\S*#\S+", await chat.search(query=query))[0])
            read = await chat.read_file(ref=citations[-1])
            assert sentence in read
            assert len(read) < 1200
        assert citations[0] == "SHOP-F1#p2"
        await chat.create_note(title="The index does not fit", body=f"See {citations[0]}.", link=citations[1:])
    async with stdio_chat(cwd=shop, name="another") as chat:
        note = await chat.get(refs=["SHOP-N1"])
        assert "> Миграцию базы отложили" in note
        assert "> FATAL out of memory" in note
        assert "cited by SHOP-N1" in await chat.refused("update_file", ref="SHOP-F2", deleted=True)


async def test_an_image_comes_back_as_an_image(shop):
    (shop / "shot.png").write_bytes(image((3136, 200)))
    async with stdio_chat(cwd=shop) as chat:
        await chat.create_file(path=str(shop / "shot.png"))
        words, picture = (await chat.client.call_tool("read_file", {"ref": "SHOP-F1"})).content
    assert "3136x200 pixels, scaled to 1568x100" in words.text
    assert (picture.type, picture.mime_type, base64.b64decode(picture.data)[:4]) == ("image", "image/png", b"\x89PNG")


async def test_a_path_must_be_an_ordinary_file_of_the_projects_checkout(shop, tmp_path):
    (outside := tmp_path / "outside.txt").write_text("private")
    (shop / "link").symlink_to(outside)
    (shop / "up").symlink_to(tmp_path)
    (shop / "sub").mkdir()
    (shop / "a.txt").write_text("words")
    os.mkfifo(shop / "pipe")
    async with stdio_chat(cwd=shop / "sub") as chat:
        for path in (outside, "../../outside.txt", "../link", "../up/outside.txt", "../../missing"):
            assert "outside the files of this checkout" in await chat.refused("create_file", path=str(path))
        for path, words in [
            ("../.git/config", "git's own"),
            ("../pipe", "a pipe"),
            (".", "is a folder"),
            ("missing", "No such file"),
            ("x" * 999, "too long"),
        ]:
            assert words in await chat.refused("create_file", path=path)
        await chat.create_project(key="FARM")
        assert "only files in the checkout of FARM" in await chat.refused("create_file", project="FARM", path="a.txt")
        await chat.create_file(path="../a.txt")
        assert "exists already" in await chat.create_file(path="a.txt")
        assert "From the path a.txt." in await chat.get(refs="SHOP-F1")
    async with stdio_chat(cwd=tmp_path) as chat:
        assert "this folder is none" in await chat.refused("create_file", project="FARM", path="outside.txt")


async def test_over_http_a_path_gets_a_command_that_uploads_it(codex, tmp_path):
    needs(which("curl"), "curl")
    (tmp_path / "it's.log").write_text("words")
    with serving() as server, http(server.url) as stranger:
        async with http_chat(server.url, codex.token) as chat:
            command = (await chat.refused("create_file", project="SHOP", path="it's.log")).splitlines()[-1]
            sent = subprocess.run(
                command, shell=True, cwd=tmp_path, capture_output=True, env={"PATH": os.environ["PATH"]}
            )
            assert sent.stdout.startswith(b"SHOP-F1 created, revision 1: [file, 5 bytes] it's.log")
            link = re.search(r"http://\S+", await chat.read_file(ref="SHOP-F1"))[0]
        assert stranger.get(link).content == b"words"


async def test_slow_fetches_hold_up_no_read(codex):
    ref, go_on = codex.file("words"), threading.Event()
    with site({"/": (200, {}, iter(go_on.wait, True))}) as web:
        async with stdio_chat("--agent", "codex", env={"AFTERCHAT_FETCH_HOSTS": web.host}) as chat:
            fetches = asyncio.gather(*(chat.create_file(project="SHOP", url=web.url) for _ in range(6)))
            async with asyncio.timeout(30):
                while len(web.requests) < 6:
                    assert "1| words" in await chat.read_file(ref=ref)
            go_on.set()
            await fetches
