"""What needs no browser. Each form works as a plain one."""

import re
from html import unescape
from urllib.parse import parse_qs

import pytest

from afterchat.domain.limits import TEXT_BYTES
from tests.support.databases import drop_ledger_guards, sql
from tests.support.pages import PAGES
from tests.support.processes import serving
from tests.support.signing_in import browser
from tests.support.workspaces import pretended_runner

pytestmark = pytest.mark.sqlite
HTML = {"Accept": "text/html"}


def test_settings_change_projects_people_agents_and_runners(owner):
    with serving("--no-runner") as server, browser(server, owner) as person:
        person.submit("/settings/projects", key="web", name="The site")
        commands = {"verify": "make\r\ntest", "setup": "npm ci", "credentials": "git, npm"}
        commands["repository"] = "https://ann@git.example/site.git"
        person.submit("/settings/projects/WEB", name="Site", **commands, require_review="on", idle_hours="3")
        assert owner.read("WEB").policy.model_dump(exclude={"verify_minutes"}) == {
            "verify": "make\ntest",
            "setup": "npm ci",
            "require_review": True,
            "require_proof": False,
            "idle_hours": 3,
            "main_branch": None,
            "repository": "https://git.example/site.git",
            "credentials": ["git", "npm"],
        }
        person.submit("/settings/projects/WEB", verify="", repository="", credentials="")
        assert (owner.read("WEB").policy.repository, owner.read("WEB").policy.credentials) == (None, [])
        assert (owner.read("WEB").policy.verify, owner.read("WEB").policy.require_review) == (None, False)

        assert "/sign-in/afc_" in person.submit("/settings/people", name="ada", role="writer", project="WEB").text
        person.submit("/settings/people/ada", **{"role-WEB": "", "role-SHOP": "admin", "exec": "on"})
        ada = owner.list_users().users[0]
        assert (ada.roles, ada.exec) == ({"SHOP": "admin"}, True)
        person.submit("/settings/people/ada", revoke="yes")
        assert owner.list_users().users[0].revoked

        page = person.submit("/settings/agents", name="bot", write="WEB").text
        assert "afc_" in page and 'data-mark=""' in page
        assert owner.list_agents().agents[0].write == ["WEB"]
        assert "afc_" not in person.get("/settings/agents").text

        assert "--token afe_" in person.submit("/settings/runners", name="laptop").text
        person.submit("/settings/runners/RN-1", new_name="desk")
        assert owner.read("RN-1").name == "desk"
        person.submit("/settings/runners/RN-1", revoke="yes")
        assert owner.listed(type="runner") == []


def test_a_reader_is_offered_no_change_and_a_stranger_no_page(owner, codex):
    ref, reader = codex.task(), owner.new_person("ada", reader="SHOP")
    with serving("--no-runner") as server, browser(server, reader) as person, browser(server) as stranger:
        for path in (*PAGES, f"/r/{ref}", "/live", "/history/validity"):
            assert person.get(path, headers=HTML).status_code == 200, path
            assert stranger.get(path, headers=HTML).headers["location"].startswith("/sign-in?next="), path
        assert not re.search(
            "Add task|draggable=.true|/edit/", person.get("/board").text + person.get(f"/r/{ref}").text
        )
        assert person.submit(f"/change/{ref}", status="done").status_code == 403


def test_wrong_input_is_explained_and_the_longest_text_is_taken(owner):
    task, log = owner.task(), owner.file("a\n")
    wrong = ["/board?priority=x", "/tasks?cursor=r9", "/notes?tier=x", "/history?since=x", "/history?cursor=x"]
    wrong += [f"/r/{task}.9", f"/r/{task}?revision=9", f"/r/{log}%23L9", f"/r/{log}?cursor=x", f"/picture/{log}"]
    wrong += ["/r/WS-9", "/r/RN-9", "/edit/SHOP", f"/edit/{log}", "/?project=NOPE", f"/search?q={'a' * 3000}"]
    with serving("--no-runner") as server, browser(server, owner) as person:
        for path in wrong:
            answer = person.get(path, headers=HTML)
            assert answer.status_code in (400, 404) and 'role="alert"' in answer.text, path
        for path in (f"/change/{task}", "/change/x", f"/answer/{task}", f"/review/{task}", "/notes/new", "/upload"):
            assert person.submit(path).status_code in (400, 404), path
        person.submit("/notes/new", project="SHOP", title="Long", body="Ж" * (TEXT_BYTES // 2))
        assert len(owner.read("SHOP-N1").body) == TEXT_BYTES // 2


def test_history_filters_and_says_when_the_ledger_was_tampered_with(owner, codex):
    owner.task("By the person"), codex.task("By the agent")
    with serving("--no-runner") as server, browser(server, owner) as person:
        page = person.get("/history?actor=codex&event=task_created&since=24h").text
        assert ("By the agent" in page, "By the person" in page) == (True, False)
        assert "Ledger valid" in person.get("/history/validity").text
        owner.damages_the_ledger = True
        drop_ledger_guards()
        sql("UPDATE store_event SET actor = 'owner' WHERE actor = 'codex'")
        assert "Ledger not valid" in person.get("/history/validity").text


def test_a_form_that_has_gone_stale_changes_only_what_was_changed_in_it(owner):
    owner.new_agent("bot", write=["SHOP", "FARM"], exec=True), owner.add_user(name="ada", writer="SHOP", exec=True)
    with serving("--no-runner") as server, browser(server, owner) as person:
        paths = ("/account/agents/bot", "/settings/projects/SHOP", "/settings/people/ada")
        shown = [unescape(re.search('name="shown" value="(.*?)"', person.get(path).text)[1]) for path in paths]
        owner.revoke_agent(name="bot", exec=True), owner.revoke_user(name="ada", exec=True)
        owner.update_project(key="SHOP", verify="make", require_review=True)
        for path, was, edit in zip(
            paths, shown, ({"write": "SHOP"}, {"name": "Shop"}, {"role-FARM": "reader"}), strict=True
        ):
            assert person.submit(path, shown=was, **parse_qs(was, keep_blank_values=True) | edit).status_code == 302
    bot, shop, ada = owner.list_agents().agents[0], owner.read("SHOP"), owner.list_users().users[0]
    assert (bot.write, bot.exec) == (["SHOP"], False)
    assert (shop.name, shop.policy.verify, shop.policy.require_review) == ("Shop", "make", True)
    assert (ada.roles, ada.exec) == ({"FARM": "reader", "SHOP": "writer"}, False)


def test_every_kind_of_ref_is_offered_as_it_is_typed_and_opens(owner):
    owner.update_task(ref=owner.task(), comment="Said"), owner.note(), owner.file("a")
    owner.add_credential(name="key", env="KEY", secret="a secret"), owner.configure_workspaces(ask="x")
    with pretended_runner():
        owner.exec(workspace=owner.create_workspace(project="SHOP").ref, command="x", wait_s=0)
    with serving("--no-runner") as server, browser(server, owner) as person:
        for ref in ("SHOP-1", "SHOP-1.1", "SHOP-N1", "SHOP-F1", "SHOP-F1#L1", "WS-1", "WS-1.1", "CRED-1", "RN-1"):
            assert "Go there" in person.get("/search/suggestions", params={"q": ref}).text, ref
            assert person.get("/search", params={"q": ref}, follow_redirects=True).status_code == 200, ref


def test_a_purged_comment_keeps_its_place_in_the_timeline(owner):
    ref = owner.task("Talked over")
    for words in ("First", "Second", "Third"):
        owner.update_task(ref=ref, comment=words)
    owner.purge(ref=f"{ref}.1")
    with serving("--no-runner") as server, browser(server, owner) as person:
        page = person.get(f"/r/{ref}", headers=HTML).text
    assert list(dict.fromkeys(re.findall(rf"{ref}\.(\d)", page))) == ["1", "2", "3"]
