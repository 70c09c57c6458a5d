import zipfile

import pytest
from django.conf import settings
from django.test import Client

from afterchat.store.models import Actor
from tests.support.commits import committed, stored, titles
from tests.support.processes import afterchat, http, http_chat, repository, serving, stdio_chat


@pytest.mark.sqlite
@pytest.mark.warm
def test_the_command_line_through_a_warm_process(owner, tmp_path):
    shop = repository(tmp_path / "shop")
    afterchat("init", "SHOP", cwd=shop)
    assert stored() == {"Start"}
    commit = committed(shop, "Add the reader\n\nIt streams.", "src/reader.py")
    assert f"\n{commit[:7]} [commit] Add the reader" in afterchat("why", "reader.py:1", cwd=shop / "src").stdout
    assert "It streams." in afterchat("show", commit[:7], cwd=shop).stdout


@pytest.mark.sqlite
def test_a_remote_checkout_reports_and_the_api_reads(shop, codex, tmp_path):
    commit = committed(shop, "Add the reader", "src/reader.py")
    with serving() as server, http(server.url, codex.token) as api:
        remote = {"AFTERCHAT_HOME": str(tmp_path / "none"), "AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": codex.token}
        assert commit[:7] in afterchat("why", "src/reader.py:1", cwd=shop, env=remote).stdout
        assert api.post("/api/search", json={"query": "reader"}).json()["commits"][0]["hash"] == commit
        assert api.post("/api/get", json={"refs": [commit]}).json()["items"][0]["paths"] == ["src/reader.py"]


@pytest.mark.sqlite
def test_the_web_app_lists_and_shows_a_commit(here, shop):
    commit = committed(shop, f"Add the <b>reader</b>\n\nFor {here.task()}.", "src/reader.py")
    here.briefing()
    settings.SECRET_KEY = "tests"
    browser = Client(headers={"Accept": "text/html"})
    browser.force_login(Actor.objects.get(name="owner"))
    for address in ("/search?q=reader", "/search/suggestions?q=reader"):
        page = browser.get(address).text
        assert f'href="/r/{commit}"' in page
        assert "<b>" not in page
    page = browser.get(f"/search?q={commit[:7]}", follow=True).text
    assert "<code>src/reader.py</code>" in page
    assert 'href="/r/SHOP-1"' in page
    assert "<b>" not in page


def test_a_backup_has_commits_and_an_export_has_none(owner, here, shop, tmp_path):
    committed(shop, "Add the reader")
    here.briefing()
    afterchat("export", tmp_path / "export.zip")
    with zipfile.ZipFile(tmp_path / "export.zip") as export:
        assert not any(b"Add the reader" in export.read(name) for name in export.namelist())
    afterchat("backup", tmp_path / "backup.zip")
    afterchat("restore", tmp_path / "backup.zip", "--as-owner")
    assert titles(owner, "reader") == ["Add the reader"]


@pytest.mark.sqlite
@pytest.mark.anyio
async def test_a_chat_in_the_checkout_indexes_for_hosted_chats(shop, codex):
    commit = committed(shop, "Add the reader\n\nIt streams.")
    async with stdio_chat(cwd=shop) as chat:
        assert f"\n{commit[:7]} [commit]" in await chat.search(query="reader")
    with serving() as server:
        async with http_chat(server.url, codex.token) as chat:
            assert f"\n{commit[:7]} [commit]" in await chat.search(query="reader", types=["commit"])
        async with http_chat(server.url, codex.token, path="/mcp/research") as chat:
            [found] = (await chat.client.call_tool("search", {"query": "reader"})).structured_content["results"]
            fetched = await chat.client.call_tool("fetch", {"id": found["id"]})
            assert "It streams." in fetched.structured_content["text"]
