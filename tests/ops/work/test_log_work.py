import pytest

from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, write


def test_a_checkpoint_is_short_and_a_long_one_is_refused_whole(builder):
    ref = builder.started()
    assert builder.log_work(kind="checkpoint", text="я" * 600).ref == f"{ref}.1"
    assert "holds 600 characters, and this has 601" in builder.refused("log_work", kind="checkpoint", text="я" * 601)
    assert [(entry.kind, entry.text) for entry in builder.read(ref).entries] == [("checkpoint", "я" * 600)]
    assert builder.kinds(ref=ref)[-1] == "checkpoint"


def test_a_decision_needs_a_why_and_becomes_a_linked_note(builder):
    ref = builder.started()
    assert "needs why" in builder.refused("log_work", kind="decision", text="Use a table")
    note = builder.read(builder.log_work(kind="decision", text="Use a table", why="Redis forgets").ref)
    assert (note.kind, note.title, note.body, builder.links(ref)) == (
        "decision",
        "Use a table",
        "Why: Redis forgets",
        [("related", note.ref)],
    )
    [event] = builder.history(ref=note.ref).events
    assert (event.kind, event.ref, event.words) == ("decision", ref, "Use a table")
    assert builder.found("redis") == [note.ref]
    long = builder.read(builder.log_work(kind="decision", text="word " * 300, why="So").ref)
    assert long.body.startswith("word " * 300)


def test_a_question_is_open_until_anyone_answers_it(builder, claude):
    ref = builder.started()
    first, second = (builder.log_work(kind="question", text=text).ref for text in ("Which port?", "Which host?"))
    assert f"one of: {first} (Which port?); {second}" in builder.refused("log_work", kind="answer", text="9000")
    answer = claude.log_work(kind="answer", question_ref=first, text="9000").ref
    assert (builder.read(first).superseded_by, builder.listed(kind="question")) == ([answer], [second])
    assert "answered already" in builder.refused("log_work", kind="answer", question_ref=first, text="8000")
    builder.log_work(kind="answer", text="db-1")
    assert builder.kinds(ref=ref)[-3:] == ["question_opened", "question_resolved", "question_resolved"]


def test_a_handover_needs_the_next_action_and_releases_the_claim(builder, claude):
    ref = builder.started()
    assert "next_action" in builder.refused("log_work", kind="handover", text="Half done")
    assert "held by codex" in claude.refused("log_work", task=ref, kind="handover", text="x", next_action="y")
    builder.log_work(kind="handover", text="Half done", next_action="Add the index")
    assert claude.listed(ready=True) == [ref]
    assert "is not claimed" in builder.refused("log_work", task=ref, kind="checkpoint", text="More")
    text = claude.text("start_work", task=ref)
    assert "no checkout of it is here to compare:\nHalf done\nNext action: Add the index" in text


def advance(shop):
    commit(shop, "a")
    commit(shop, "b")


@pytest.mark.parametrize(
    ("move", "words"),
    [
        (lambda shop: write(shop, "a"), "is at that exact commit"),
        (lambda shop: git(shop, "checkout", "--detach"), "is at that exact commit"),
        (advance, "has advanced by 2 commits"),
        (
            lambda shop: git(shop, "commit", "--amend", "-m", "Other"),
            "has diverged: it lacks 1 commit of that work and has 1 other commit",
        ),
        (lambda shop: git(shop, "reset", "--hard", "HEAD~"), "has diverged: it lacks 1 commit of that work"),
        (lambda shop: git(shop, "checkout", "-b", "Řím"), "is on Řím@"),
    ],
)
def test_a_handover_says_how_old_it_is_and_how_git_has_moved(builder, shop, move, words):
    ref, head = builder.started(), git(shop, "rev-parse", "--short=7", "HEAD")
    entry = builder.log_work(kind="handover", text="Half", next_action="The rest").ref
    move(shop)
    for operation, arguments in [
        ("get", {"refs": ref}),
        ("get", {"refs": entry}),
        ("briefing", {}),
        ("start_work", {"task": ref}),
    ]:
        assert f"just now at main@{head}; this checkout {words}" in builder.text(operation, **arguments)


def test_a_clone_that_lacks_the_commit_says_so(builder, claude, shop, tmp_path):
    git(shop, "clone", shop, tmp_path / "clone")
    ref = builder.started()
    commit(shop, "a")
    builder.log_work(kind="handover", text="Half", next_action="The rest")
    assert "lacks that commit" in InCheckout(claude, tmp_path / "clone").text("get", refs=ref)


def test_work_that_is_resumed_elsewhere_says_where_it_is_and_cannot_be_finished_without_it(
    builder, claude, shop, tmp_path
):
    git(shop, "worktree", "add", tmp_path / "two")
    other = InCheckout(claude, tmp_path / "two")
    ref = other.started(profile="implementation")
    commit(other.folder, "wrap.py")
    other.log_work(kind="handover", text="Half", next_action="The rest")
    commit(other.folder, "more.py")
    assert f"has gained 1 commit since; the work was in {other.folder}" in builder.text("start_work", task=ref)
    assert "Changed by then: wrap.py" in builder.text("get", refs=ref)
    assert (builder.checks()["git"], builder.checks()["changes"]) == ("fail", "fail")
    assert "held by codex" in other.refused("check_work", task=ref)
    git(shop, "merge", "two")
    assert builder.check_work().passes


def test_another_projects_checkout_stays_out_of_a_run(owner, outsider, shop):
    write(shop, "secret-plan.md")
    InCheckout(owner, shop).start_work(task=(ref := owner.task(project="FARM")))
    there = InCheckout(outsider, shop)
    shown = (
        there.get_contract(task=ref).model_dump_json()
        + there.text("history", summary=True)
        + there.text("get", refs=ref)
    )
    assert ("secret-plan" in shown, "main@" in shown) == (False, False)


def test_work_in_an_empty_repository(codex, tmp_path):
    empty = InCheckout(codex, repository(tmp_path / "empty", commit=False))
    ref = empty.started(scope="src")
    write(empty.folder, "src/a")
    assert empty.checks()["scope"] == "pass"
    empty.log_work(kind="handover", text="Half", next_action="Commit")
    commit(empty.folder, "src/b")
    assert "main, before its first commit, dirty: src/; this checkout has advanced by 1 commit" in empty.text(
        "get", refs=ref
    )


def test_without_a_checkout_gits_facts_are_marked_absent(codex):
    codex.start_work(task=(ref := codex.task()))
    codex.log_work(kind="handover", text="Half", next_action="The rest")
    assert "git's facts are absent" in codex.text("get", refs=ref)
    assert "(next: The rest; no git facts)" in codex.text("history", ref=ref)


def test_each_checkout_has_its_own_active_task(owner, builder, codex, shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "other")
    other = InCheckout(codex, tmp_path / "other")
    here, there = builder.started("Here"), other.started("There")
    assert [
        one.log_work(kind="checkpoint", text="x").task.ref for one in (builder, other, InCheckout(owner, shop))
    ] == [here, there, here]
    assert f"You hold {here} in another worktree, {shop}" in other.refused(
        "log_work", task=here, kind="checkpoint", text="x"
    )
    assert f"{here}, {there}" in codex.refused("log_work", kind="checkpoint", text="x")


def test_a_purge_takes_the_work_with_it(owner, builder, store):
    ref = builder.started(scope="quokka")
    builder.log_work(kind="checkpoint", text="flamingo")
    owner.purge(ref=builder.log_work(kind="decision", text="pangolin", why="So").ref)
    owner.purge(ref=ref)
    assert "flamingo" not in owner.text("history") + owner.text("history", summary=True)
    left = b"".join(path.read_bytes() for path in store.rglob("*") if path.is_file())
    assert [word for word in (b"flamingo", b"pangolin", b"quokka") if word in left] == []
