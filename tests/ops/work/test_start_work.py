import asyncio

import pytest

from afterchat.domain import scopes
from tests.support.processes import git, stdio_chat
from tests.support.work import InCheckout, let_time_pass


def test_it_claims_the_task_in_one_event_with_gits_facts(builder, shop):
    ref = builder.started(scope=["./src/", str(shop / "docs")], profile="debug")
    task, [_, event] = builder.read(ref), builder.history(ref=ref).events
    assert (task.status, task.ready, task.not_ready, task.run.state) == ("doing", False, "codex holds it", "live")
    assert (event.kind, event.facts["profile"], event.scope) == ("task_started", "debugging", ["src", "docs"])
    assert (event.git.head, event.git.branch, event.worktree) == (git(shop, "rev-parse", "HEAD"), "main", str(shop))
    assert builder.read(ref, revision=1).status == "todo"


@pytest.mark.anyio
@pytest.mark.parametrize("agents", [[f"a{n}" for n in range(8)], ["a0"] * 8], ids=["eight agents", "eight chats"])
async def test_of_eight_who_start_at_once_one_wins_and_seven_learn_who(owner, agents):
    for name in set(agents):
        owner.new_agent(name, write="SHOP")
    ref, together = owner.task(), asyncio.Barrier(8)

    async def start(name):
        async with stdio_chat("--agent", name) as chat:
            await chat.briefing()
            await together.wait()
            return await chat.client.call_tool("start_work", {"task": ref})

    results = await asyncio.gather(*map(start, agents))
    [winner] = [name for name, result in zip(agents, results, strict=True) if not result.is_error]
    assert sum(f"is held by {winner} " in result.content[0].text for result in results) == 7
    assert owner.kinds(ref=ref) == ["task_created", "task_started"]


def test_a_takeover_is_logged_and_ends_the_other_claim(builder, claude):
    ref = builder.started(scope="src")
    assert "takeover=true" in builder.refused("start_work", task=ref)
    book = claude.start_work(task=ref, takeover=True)
    assert (book.scope, book.notices[0].startswith("Taken over from codex")) == (["src"], True)
    assert claude.history(ref=ref).events[-1].facts["takeover"] == "codex"
    assert "held by claude" in builder.refused("log_work", task=ref, kind="checkpoint", text="Still here")


def test_a_claim_lapses_when_it_is_idle_and_any_write_keeps_it(owner, codex, claude):
    codex.start_work(task=(ref := codex.task()))
    let_time_pass(1.5)
    codex.update_task(ref=ref, comment="Slow going")
    let_time_pass(1.5)
    claude.update_task(ref=ref, comment="Not the holder")
    assert owner.listed(ready=True) == []
    owner.update_project(key="SHOP", idle_hours=1)
    assert (owner.listed(ready=True), owner.read(ref).ready) == ([ref], True)
    assert "codex went silent, ready to resume" in owner.text("list_items")
    claude.start_work(task=ref)
    assert owner.history(ref=ref).events[-1].facts["resumed_from"] == "codex"


def test_a_task_that_was_only_set_to_doing_is_not_ready_to_resume(codex):
    ref = codex.task(status="doing")
    assert (codex.listed(ready=True), codex.read(ref).ready) == ([], False)


def test_what_cannot_be_started_says_why(owner, codex):
    for task, words in [
        (codex.task(status="done"), "status=todo"),
        (codex.task("B", status="review"), "waiting for review"),
        (owner.task(project="FARM"), "may not write"),
        (codex.note(), "not a task"),
    ]:
        assert words in codex.refused("start_work", task=task)
    for path in ("../x", "/etc", "a/../../b"):
        assert "not a path inside" in codex.refused("start_work", task=codex.task("C"), scope=path)


def test_it_reports_overlap_with_live_claims_only(builder, claude, shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "other")
    other = InCheckout(claude, tmp_path / "other")
    builder.started("Lapsed", scope="src")
    let_time_pass(3)
    cart, _ = builder.started("Cart", scope="src/cart, docs"), builder.started("Apart", scope="tests")
    assert f"Overlap: codex holds {cart}, on src/cart.\n#" in other.text(
        "start_work", task=other.task("B"), scope="src/**/*.py"
    )
    assert "in this same worktree" in builder.text("start_work", task=builder.task("C"), scope="lib")


def test_a_path_in_a_subfolder_is_from_there(codex, shop):
    inside = InCheckout(codex, shop / "src")
    assert inside.start_work(task=codex.task(), scope=["cart.py", "../docs", "src/new.py"]).scope == [
        "src/cart.py",
        "docs",
        "src/new.py",
    ]


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("pattern", "path", "covered"),
    [
        ("src", "src/a/b.py", True),
        ("src", "src2/a.py", False),
        ("src/**/*.py", "src/a.py", True),
        ("*.md", "docs/a.md", True),
        ("src/*.py", "src/a.txt", False),
        ("app/[id]", "app/[id]/page.tsx", True),
        (".", "a", True),
    ],
)
def test_what_a_scope_covers(pattern, path, covered):
    assert scopes.covers([pattern], path) == covered


def test_closing_or_deleting_a_task_ends_its_claim(codex, claude):
    for change in ({"status": "todo"}, {"deleted": True}):
        codex.start_work(task=(ref := codex.task(str(change))))
        assert "ends the claim of codex" in claude.text("update_task", ref=ref, **change)
        assert codex.read(ref).run.ending == "closed"
    assert "No task is active" in codex.refused("log_work", kind="checkpoint", text="x")
