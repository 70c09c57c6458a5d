import pytest

from afterchat.domain.caller import Checkout, GitFacts
from afterchat.ops.views import audit
from tests.support.cast import Actor, off_the_loop
from tests.support.processes import afterchat, afterchat_json, repository, serving, stdio_chat
from tests.support.work import write


def test_it_counts_tiers_age_reads_twins_and_loose_ends(owner, codex, store):
    old = {"id": 1, "line": 1, "type": "note", "title": "Ancient", "created_at": "2020-01-01T00:00:00Z"}
    codex.import_batch(project="SHOP", source="x", records=[old])
    twins = [codex.note(f"Carts are kept in PostgreSQL and never in Redis, {n}") for n in ("friends", "folks")]
    codex.note("Orders are kept in PostgreSQL", tier="pinned")
    loose, _ = codex.task("Closed", status="done", context="- [ ] Docs"), codex.task("Queued")
    codex.read(twins[0]), codex.read(twins[0])
    with (store / "usage.log").open("ab") as journal:
        journal.write(b'["half a li\n')
    result = owner.audit(project="SHOP")
    counts = {"pinned": 1, "pinned_bytes": 45, "desk": 3, "archive": 1, "queued": 1, "old": 1, "never_opened": 4}
    assert result.projects[0].model_dump() == {"project": "SHOP", "closed_with_loose_ends": 1, **counts}
    assert (result.near_duplicates, result.loose) == ([], [loose])
    assert [[note.ref for note in finding.notes] for finding in result.tidy.findings] == [twins[::-1]]
    assert owner.audit(project="SHOP") == result


def test_a_duplicate_is_listed_once(codex):
    title = "Carts are kept in PostgreSQL and never in Redis"
    first, second = (codex.note(f"{title}, {whom}") for whom in ("friends", "folks"))
    text = codex.text("audit")
    assert (text.count(first), text.count(second)) == (1, 1)

    task = codex.task(title)
    result = codex.audit()
    assert (result.near_duplicates, result.near_duplicate_groups) == ([[first, task]], 1)
    assert codex.text("audit").count(second) == 1


def test_it_names_agents_with_no_briefing_and_writes_that_went_astray(owner, codex, outsider):
    in_farm = Checkout(("id:farm",), facts=GitFacts("main", "a" * 40, (), 0))
    Actor("owner", checkout=in_farm).bind_project(key="FARM")
    refs = [Actor("codex", checkout=in_farm).note(title) for title in "AB"]
    Actor("owner", checkout=in_farm, consent="terminal").note(project="GLOBAL")
    outsider.briefing(), codex.briefing(peek=True)
    assert owner.audit().never_briefed == ["codex"]
    assert f"codex, in FARM's checkout: 2 events in SHOP, the latest on {refs[1]}" in owner.text("audit")
    assert (len(owner.audit().strays), outsider.audit().strays, outsider.audit().never_briefed) == (1, [], [])


def test_it_says_what_it_did_not_look_at(owner, codex, monkeypatch):
    in_farm = Checkout(("id:farm",), facts=GitFacts("main", "a" * 40, (), 0))
    Actor("owner", checkout=in_farm).bind_project(key="FARM")
    astray = Actor("codex", checkout=in_farm)
    twins = [astray.task(f"Carts are kept in PostgreSQL and never in Redis, {n}") for n in ("friends", "folks")]
    codex.note("Prices are in cents")
    whole = owner.audit(recent_only=True, findings_only=True)
    assert (whole.near_duplicates, whole.not_compared, whole.strays_since, whole.projects) == ([twins], 0, None, [])

    monkeypatch.setattr(audit, "_RECENT_RECORDS", 2)
    monkeypatch.setattr(audit, "_RECENT_EVENTS", 2)
    recent = owner.audit(recent_only=True)
    assert (recent.near_duplicates, recent.compared, recent.not_compared) == ([], 2, 1)
    assert [one.events for one in recent.strays] == [1]
    text = owner.text("audit", recent_only=True)
    assert "among the latest 2 open records of 3" in text
    assert "into another project, since " in text
    assert owner.audit().near_duplicates == [twins]


@pytest.mark.anyio
async def test_it_says_which_tools_each_client_calls_wrongly_and_keeps_none_of_their_words(owner, codex, store):
    with serving() as server:
        for name, env in (("near", {}), ("far", {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": codex.token})):
            async with stdio_chat("--agent", "codex", name=name, env=env) as chat:
                await chat.create_task(project="SHOP", title="Right")
                await chat.refused("create_task", project="SHOP", title="x", description="y")
                await chat.refused("create_task", project="SHOP", title="x", status="hunter2")
    assert "hunter2" not in (store / "usage.log").read_text()
    mistakes = {"unknown argument description": 1, "argument status": 1}
    found = {
        one.client: (one.tool, one.calls, one.wrong, one.mistakes) for one in off_the_loop(owner.audit).wrong_calls
    }
    assert found == dict.fromkeys(("near", "far"), ("create_task", 3, 2, mistakes))


def test_the_command_adds_each_clients_cost_at_the_start(owner, tmp_path):
    there = {"cwd": (shop := repository(tmp_path / "shop")), "env": {"HOME": str(tmp_path)}}
    write(shop, "CLAUDE.md", "See @docs/all.md and @CLAUDE.md")
    write(shop, "docs/all.md", "four" * 20_000)
    afterchat("init", "SHOP", **there)
    for client in ("claude", "codex"):
        afterchat("connect", client, **there)
    claude, codex = afterchat_json("audit", **there)["start_costs"]
    assert claude["instruction_files"][str(shop / "docs/all.md")] == 20_000 and 3000 < codex["total"] < 8000
    said = afterchat("audit", **there).stdout
    assert "(estimated), against a budget of 18,000" in said and said.count("OVER") == 1
    assert "claude-shop, codex-shop" in said
