"""Save work in one chat, and go on with it in another. Only real processes take part."""

import json

import pytest

from tests.support.processes import (
    afterchat,
    afterchat_json,
    http,
    http_chat,
    repository,
    serving,
    shared_data,
    stdio_chat,
)

pytestmark = [pytest.mark.anyio, pytest.mark.warm]


async def test_a_second_client_carries_on_from_the_first_on_a_real_backlog(unmade_store, tmp_path):
    await carry_on(tmp_path, shared_data("imports/beads/issues.jsonl"), issues=485)


async def test_a_second_client_carries_on_from_the_first_behind_a_long_queue(unmade_store, tmp_path):
    issues = [
        {"id": f"old-{n}", "title": f"Chore {n}", "status": "open", "priority": 1, "created_at": "2025-01-01T00:00:00Z"}
        for n in range(60)
    ]
    (tmp_path / "issues.jsonl").write_text("\n".join(map(json.dumps, issues)))
    await carry_on(tmp_path, tmp_path / "issues.jsonl", issues=60)


async def carry_on(tmp_path, backlog, issues):
    shop = repository(tmp_path / "shop")
    afterchat("init", cwd=shop)
    assert afterchat_json("import", backlog, "--project", "SHOP")["tasks"] == issues
    task = f"SHOP-{issues + 1}"

    async with stdio_chat(name="Night Client", cwd=shop) as first:
        decision = await first.create_note(
            kind="decision", title="Keep carts in PostgreSQL", body="Redis lost the baskets whenever it restarted."
        )
        assert decision.startswith("SHOP-N1 ")
        created = await first.create_task(title="Move carts out of Redis", context="As decided in SHOP-N1.")
        assert created.startswith(f"{task} ")

    token = afterchat_json("agent", "add", "morning", "--write", "SHOP", "--as-owner")["token"]
    with serving() as server:
        async with http_chat(server.url, token) as second:
            briefing = await second.briefing(project="SHOP")
            assert "SHOP-N1 [decision] Keep carts in PostgreSQL" in briefing
            assert f"{task} [todo] Move carts out of Redis" in briefing
            assert len(briefing.encode()) <= 8000
            assert (await second.search(query="why was the basket lost")).splitlines()[1].startswith("SHOP-N1 ")
            assert (await second.search(query="move carts")).splitlines()[1].startswith(f"{task} ")
            await second.update_task(ref=task, status="done", comment="The carts table is live.")
        with http(server.url, token) as api:
            assert api.post("/api/get", json={"refs": task}).json()["items"][0]["status"] == "done"

    events = afterchat_json("history", "--limit", 4, cwd=shop)["events"]
    assert [(event["actor"], event["kind"], event["ref"]) for event in events] == [
        ("night-client", "note_created", "SHOP-N1"),
        ("night-client", "task_created", task),
        ("morning", "task_updated", task),
        ("morning", "commented", task),
    ]
    assert (events[0]["client"], events[0]["git"]["branch"], events[2]["git"]) == ("Night Client", "main", None)
    assert "valid" in afterchat("history", "--validate").stdout
