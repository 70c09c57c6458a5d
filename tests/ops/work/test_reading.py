"""The summary, and search with `exact`."""

from datetime import UTC, datetime

from tests.support.processes import git
from tests.support.work import InCheckout, commit, let_time_pass, write


def test_the_summary_covers_every_project_and_old_silent_work(owner, builder, shop):
    silent = builder.started("Stopped")
    let_time_pass(72)
    write(shop, "half.py")
    moment = datetime.now(UTC).isoformat()
    owner.start_work(task=(farm := owner.task("Plough", project="FARM")))
    owner.finish_work(task=farm, outcome="completed", summary="Ploughed")
    owner.task("Untouched")
    text, head = builder.text("history", summary=True, since=moment), git(shop, "rev-parse", "--short=7", "HEAD")
    assert [line.split()[0] for line in text.split("\n")[1:] if line[0] != " "] == [farm, silent]
    assert f"codex went silent, last heard 3 d ago. Worktree {shop} is now at main@{head}, dirty: half.py." in text
    assert "finished by owner, just now 'Ploughed' (completed; unverified; no git facts)" in text
    assert "1 more" in builder.text("history", summary=True, limit=1)


def test_a_worktree_that_is_gone_is_said_to_be(owner, codex, shop, tmp_path):
    git(shop, "worktree", "add", tmp_path / "other")
    InCheckout(codex, tmp_path / "other").started()
    git(shop, "worktree", "remove", tmp_path / "other")
    assert f"Its worktree {tmp_path / 'other'} is gone" in InCheckout(owner, shop).text("history", summary=True)


def test_exact_goes_through_the_sources_in_their_order_of_trust(builder, shop):
    git(shop, "checkout", "-b", "fix-ёж_1%")
    ref = builder.started("About ЁЖ_1%")
    builder.update_task(ref=ref, comment="ёж_1% in a comment")
    log = builder.file("one\nЁж_1% in a log\n")
    question = builder.log_work(kind="question", text="Is ёж_1% safe?").ref
    decision = builder.log_work(kind="decision", text="Keep it", why="ёж_1% works").ref
    builder.log_work(kind="checkpoint", text="Saw ёЖ_1%")
    builder.log_work(kind="handover", text="Half", next_action="Check ёж_1%")
    builder.note("Only ёж 1 and ёжx1y")
    found = builder.search(query="ёж_1%", exact=True)
    assert [(hit.source, hit.citation or hit.entry or hit.ref) for hit in found.hits] == [
        *(("handover", f"{ref}.3"), ("checkpoint", f"{ref}.2"), ("decision", decision), ("question", question)),
        *(("record", ref), ("record", f"{ref}.1"), ("record", f"{log}#L2")),
    ]
    assert (len(found.events), found.more, found.by_meaning) == (3, True, False)
    assert f"in handover {ref}.3: Half Next action: Check ёж_1%" in builder.text("search", query="ёж_1%", exact=True)


def test_exact_finds_a_commit_in_the_ledger_and_keeps_to_filters_and_rights(builder, outsider, shop):
    ref = builder.started(acceptance="Žluťoučký")
    head = commit(shop, "a")
    builder.finish_work(outcome="completed")
    assert f" codex task_finished {ref}.1" in builder.text("search", query=head[:9].upper(), exact=True)
    assert builder.found("žluťouč", exact=True) == [ref]
    for found in (
        outsider.search(query=head[:9], exact=True),
        builder.search(query=head[:9], exact=True, types="note"),
    ):
        assert found.hits == found.events == []
    assert "SHOP" not in outsider.text("history", summary=True)
