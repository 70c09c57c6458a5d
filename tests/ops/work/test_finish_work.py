import os
import subprocess

import pytest

from afterchat.errors import Refused
from afterchat.schemas.work import Verifying
from tests.support.cast import Actor
from tests.support.embeddings import eventually
from tests.support.processes import git, repository
from tests.support.work import InCheckout, commit, script, write


def refusal(actor, outcome="completed", **arguments):
    """The message and the event's facts. The task is still held."""
    with pytest.raises(Refused) as refused:
        actor.finish_work(outcome=outcome, summary="Done", **arguments)
    event = actor.history().events[-1]
    assert (event.kind, actor.read(event.ref).run.state) == ("finish_refused", "live")
    return str(refused.value), event.facts


def test_completed_is_proved_by_the_verify_command_at_a_commit(owner, builder, shop):
    owner.update_project(key="SHOP", verify="cat src/cart.py")
    ref = builder.started(scope="src")
    freed = builder.task("Next", blocked_by=ref)
    head = commit(shop, "src/cart.py", "3 passed")
    text = builder.text("finish_work", outcome="done", summary="Carts survive", loose_ends=["Drop Redis"])
    assert [line.split(":")[0] for line in text.split("\n")[1:6]] == [
        f"[pass] {name}" for name in ("verify", "verify_clean", "scope", "questions", "git")
    ]
    assert f"Now ready: {freed}" in text
    assert f"{ref} [done, verified]" in builder.text("get", refs=ref)
    [event] = builder.history(event="task_finished").events
    assert (event.git.head, event.words, event.facts["tree"]) == (
        head,
        "Carts survive",
        git(shop, "rev-parse", "HEAD^{tree}"),
    )
    assert {
        "exit_code": 0,
        "ran_in": "checkout",
        "proof": "verified",
        "uncommitted": False,
    }.items() < event.facts.items()
    assert builder.lines(event.facts["output"]) == ["$ cat src/cart.py", "3 passed", "[exit 0]"]
    assert event.facts["output"] not in builder.text("briefing")
    assert builder.links(ref)[-2:] == [("related", "SHOP-3"), ("mentions", event.facts["output"])]
    assert builder.read("SHOP-3").title == "Drop Redis"


def test_a_failing_command_is_refused_with_how_to_reproduce(owner, builder, shop):
    owner.update_project(key="SHOP", verify="echo 1 failed SHOP-F9#L1 >&2; exit 3")
    builder.worked()
    message, facts = refusal(builder, loose_ends="Not made")
    assert ("exited 3 in" in message, f"To reproduce, run it in {shop}." in message) == (True, True)
    assert "  > 1 failed" in message
    assert (facts["failed"], facts["exit_code"], builder.lines(facts["output"])[1][:8]) == (["verify"], 3, "1 failed")
    assert len(builder.listed()) == 1


@pytest.mark.parametrize("command", ["echo x >>src/cart.py", "rm src/cart.py", "chmod +x src/cart.py"])
@pytest.mark.parametrize("is_dirty", [False, True])
def test_a_command_that_changes_a_tracked_file_proves_nothing(owner, builder, shop, command, is_dirty):
    owner.update_project(key="SHOP", verify=command)
    builder.worked()
    write(shop, "src/cart.py", "new" if is_dirty else "words")
    message, facts = refusal(builder)
    assert (facts["failed"], "command changed src/cart.py" in message) == (["verify_clean"], True)


def test_what_the_command_leaves_untracked_is_nobodys_work(owner, builder, shop):
    owner.update_project(key="SHOP", verify="date +%N >report.xml; test -e src/ok")
    ref = builder.worked(scope="src")
    assert refusal(builder)[1]["failed"] == ["verify"]
    write(shop, "src/ok")
    git(shop, "add", "src")
    git(shop, "commit", "-m", "Mend")
    assert builder.finish_work(outcome="completed").task.run.proof == "verified"
    assert builder.read(ref).status == "done"


def test_uncommitted_work_is_proved_by_its_tree_and_shows_as_that(owner, builder, shop):
    owner.update_project(key="SHOP", verify="true")
    ref = builder.started(scope=["src", "odd"])
    for name in ("src/cart.py", "odd/Řím 1.txt", "odd/new\nline", 'odd/-"q"*', os.fsdecode(b"odd/\xff")):
        write(shop, name, "new")
    (shop / "odd/link").symlink_to("nowhere")
    objects = sorted((shop / ".git/objects").rglob("*"))
    builder.finish_work(outcome="completed")
    assert sorted((shop / ".git/objects").rglob("*")) == objects
    commit(shop, "src/cart.py", "new")
    tree = git(shop, "rev-parse", "HEAD^{tree}")
    assert builder.history(event="task_finished").events[0].facts["tree"] == tree
    assert f"uncommitted, tree {tree[:7]}" in builder.text("history", ref=ref)
    assert "[done, verified, uncommitted]" in builder.text("get", refs=ref)


def test_only_this_runs_changes_count_against_its_scope(builder, shop):
    write(shop, "notes.txt", "the user's")
    write(shop, "draft.txt", "the user's")
    ref = builder.started(scope="src")
    commit(shop, "src/new.py")
    assert builder.checks()["scope"] == "pass"
    commit(shop, "docs/a.md")
    write(shop, "draft.txt", "the agent's")
    git(shop, "mv", "src/cart.py", "cart.py")
    assert "changed outside src: cart.py, docs/a.md, draft.txt." in refusal(builder)[0]
    builder.log_work(kind="handover", text="x", next_action="y")
    builder.start_work(task=ref)
    builder.start_work(task=ref, takeover=True)
    assert builder.checks()["scope"] == "fail"
    builder.start_work(task=ref, takeover=True, scope=".")
    assert builder.finish_work(outcome="completed").task.status == "done"


@pytest.mark.parametrize(
    "leave",
    [
        lambda builder: builder.log_work(kind="handover", text="x", next_action="y"),
        lambda builder: builder.finish_work(outcome="failed", summary="x"),
        lambda builder: (refusal(builder), builder.update_task(ref="SHOP-1", status="todo")),
    ],
    ids=["handover", "failed", "update"],
)
def test_starting_again_forgets_none_of_the_tasks_changes_and_adds_nobody_elses(builder, shop, leave):
    ref = builder.worked(scope="src")
    write(shop, "out.py")
    leave(builder)
    commit(shop, "theirs.py")
    builder.start_work(task=ref)
    assert "changed outside src: out.py." in refusal(builder)[0]
    (shop / "out.py").unlink()
    builder.finish_work(outcome="completed")
    builder.update_task(ref=ref, status="todo")
    commit(shop, "out.py", "Later, and somebody else's")
    builder.start_work(task=ref)
    assert builder.checks()["scope"] == "pass"


def test_what_another_task_changes_during_a_pause_is_not_this_ones(builder, shop):
    ref = builder.worked(scope="src")
    builder.log_work(kind="handover", text="x", next_action="y")
    write(shop, "docs/b.md")
    builder.start_work(task=ref)
    assert builder.check_work().passes


def test_a_commit_that_was_undone_is_not_demanded_back(builder, shop):
    ref = builder.worked(scope="src")
    commit(shop, "out.py")
    refusal(builder)
    git(shop, "reset", "--hard", "HEAD~")
    builder.log_work(kind="handover", text="x", next_action="y")
    builder.start_work(task=ref)
    assert builder.check_work().passes


def test_running_the_command_by_hand_puts_no_cache_out_of_scope(owner, builder, shop):
    owner.update_project(key="SHOP", verify="cp src/cart.py cache; grep -q good cache")
    builder.started(scope="src")
    refusal(builder)
    write(shop, "src/cart.py", "good")
    write(shop, "cache", "good")
    assert builder.finish_work(outcome="completed").task.status == "done"


def test_a_worktree_inside_and_a_report_in_a_submodule_are_not_this_runs_work(owner, builder, shop, tmp_path):
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", repository(tmp_path / "vendor"), "vendor")
    git(shop, "commit", "-m", "Vendor")
    git(shop, "worktree", "add", ".worktrees/other")
    owner.update_project(key="SHOP", verify="date +%N >vendor/report.xml")
    builder.started(scope="src")
    write(shop, "src/new.py")
    write(shop, ".worktrees/other/src/cart.py", "another agent's")
    assert builder.check_work().passes


def test_an_untracked_file_that_changes_under_the_command_is_verified_again(owner, builder, shop, tmp_path):
    once = f"test -e {tmp_path}/edited || (touch {tmp_path}/edited; echo BROKEN >src/new.py)"
    owner.update_project(key="SHOP", verify=f"grep -q good src/new.py && ({once})")
    builder.started()
    write(shop, "src/new.py", "good")
    assert refusal(builder)[1]["exit_code"] == 1
    owner.update_project(key="SHOP", verify="date +%N >report.xml")
    write(shop, "report.xml", "from a run by hand")
    builder.finish_work(outcome="completed")
    builder.started("Another")
    write(shop, "report.xml", "now it is work")
    owner.update_project(key="SHOP", clear="verify")
    assert refusal(builder, "no_change")[1]["failed"] == ["no_change"]


def test_changes_in_a_submodule_and_behind_a_link_are_seen(builder, shop, tmp_path):
    commit(vendor := repository(tmp_path / "vendor"), "a.py")
    git(shop, "-c", "protocol.file.allow=always", "submodule", "add", vendor, "vendor")
    git(shop, "commit", "-m", "Vendor")
    write(shop, "vendor/a.py", "dirty already")
    builder.started(scope="docs")
    assert builder.checks()["scope"] == "pass"
    write(shop, "vendor/a.py", "changed")
    (shop / "src").rename(shop / "lib")
    (shop / "src").symlink_to("lib")
    assert "outside docs: lib/cart.py, src, src/cart.py, vendor." in refusal(builder)[0]


def test_a_merge_with_conflicts_or_a_finish_away_from_the_checkout_is_refused(builder, codex, shop):
    builder.started()
    assert refusal(codex)[1]["failed"] == ["git"]
    git(shop, "checkout", "-b", "side")
    commit(shop, "a", "theirs")
    git(shop, "checkout", "main")
    commit(shop, "a", "ours")
    with pytest.raises(subprocess.CalledProcessError):
        git(shop, "merge", "side")
    assert "conflicts in a" in refusal(builder)[0]


def test_an_open_question_or_diverged_git_is_refused(builder, shop):
    ref = builder.started()
    question = builder.note("Which port?", kind="question", link=ref)
    git(shop, "reset", "--hard", "HEAD~")
    write(shop, "a")
    message, facts = refusal(builder)
    assert (facts["failed"], f"open: {question}" in message, "git merge-base" in message) == (
        ["questions", "git"],
        True,
        True,
    )
    builder.log_work(kind="answer", text="9000")
    builder.start_work(task=ref, takeover=True)
    git(shop, "checkout", "--detach")
    commit(shop, "a")
    assert builder.finish_work(outcome="completed").task.status == "done"


def test_with_no_command_it_closes_unverified_unless_proof_is_demanded(owner, builder, codex, shop):
    ref = builder.worked()
    assert "[done, unverified]" in builder.text("finish_work", outcome="completed")
    assert "unverified" in builder.text("history", ref=ref)
    builder.worked("Its own command")
    assert InCheckout(codex, shop, more_verify=["true"]).finish_work(outcome="completed").task.run.proof == "unverified"
    owner.update_project(key="SHOP", require_proof=True)
    builder.worked("Another")
    assert "requires proof" in refusal(builder)[0]
    assert "requires proof" in refusal(InCheckout(codex, shop, more_verify=["true"]))[0]
    assert "--as-owner" in InCheckout(Actor("owner"), shop, more_verify=["true"]).refused(
        "finish_work", outcome="completed"
    )
    assert "--as-owner" in Actor("owner").refused("update_project", key="SHOP", verify="true")
    assert InCheckout(owner, shop, more_verify=["true"]).finish_work(outcome="completed").task.run.proof == "verified"


def test_another_command_adds_to_the_projects_and_never_replaces_it(owner, builder, codex, shop):
    owner.update_project(key="SHOP", verify="test -e ok")
    builder.started()
    assert "`test -e ok` exited 1" in refusal(InCheckout(codex, shop, more_verify=["true"]))[0]
    write(shop, "ok")
    assert "`false` exited 1" in refusal(InCheckout(codex, shop, more_verify=["false"]))[0]
    assert "Unknown argument 'verify'" in builder.refused("finish_work", outcome="completed", verify="true")


def test_the_command_runs_only_in_a_checkout_of_its_project(owner, codex, shop, tmp_path):
    owner.update_project(key="SHOP", verify=f"touch {tmp_path}/ran")
    codex.start_work(task=(ref := codex.task()))
    for caller in (codex, InCheckout(codex, repository(tmp_path / "elsewhere"))):
        assert "was not run here" in refusal(caller, task=ref)[0]
    assert not (tmp_path / "ran").exists()


def test_a_command_that_outlasts_a_call_goes_on_and_counts_only_for_its_files(owner, codex, shop, tmp_path):
    runs, go_on = tmp_path / "runs", tmp_path / "go_on"
    owner.update_project(key="SHOP", verify=f"echo x >>{runs}; until test -e {go_on}; do sleep 0.02; done; rm {go_on}")
    hasty = InCheckout(codex, shop, patience_s=0)

    def let_it_end():
        go_on.touch()
        eventually(lambda: list(shop.glob(".git/afterchat-verify/*/result")))

    ref = hasty.started()
    assert "repeat this call" in hasty.text("finish_work", outcome="completed")
    assert isinstance(hasty.finish_work(outcome="completed"), Verifying)
    let_it_end()
    write(shop, "src/cart.py", "changed since")
    assert isinstance(hasty.finish_work(outcome="completed"), Verifying)
    let_it_end()
    assert InCheckout(codex, shop).finish_work(outcome="completed").task.status == "done"
    assert (runs.read_text(), codex.kinds(ref=ref)[1:]) == ("x\nx\n", ["task_started", "task_finished"])


def test_a_command_is_stopped_at_its_limit_with_all_that_it_started(owner, builder, tmp_path):
    owner.update_project(key="SHOP", verify=f"sleep 600 & echo $! >{tmp_path}/pid; wait", verify_minutes=0.01)
    builder.started()
    assert "stopped at its time limit" in refusal(builder)[0]
    listed = subprocess.run(["ps", "-o", "stat=", "-p", (tmp_path / "pid").read_text().strip()], capture_output=True)
    assert listed.stdout.strip()[:1] in (b"", b"Z")


def test_of_endless_output_the_start_and_the_end_are_kept(owner, builder):
    owner.update_project(key="SHOP", verify=script("print(('x' * 99 + chr(10)) * 200_000 + 'the end')"))
    builder.worked()
    builder.finish_work(outcome="completed")
    assert builder.read("SHOP-F1").size < 8.2 * 2**20
    assert builder.lines("SHOP-F1", lines=-2) == ["the end", "[exit 0]"]
    assert len(builder.lines("SHOP-F1", find="bytes are left out here")) == 1


@pytest.mark.parametrize("outcome", ["partial", "blocked"])
def test_partial_and_blocked_need_a_next_action_and_leave_a_handover(owner, builder, outcome):
    owner.update_project(key="SHOP", verify="false")
    ref = builder.started()
    assert "needs next_action" in builder.refused("finish_work", outcome=outcome, summary="Half")
    finished = builder.finish_work(outcome=outcome, summary="Half", next_action="The rest", loose_ends="- One\n- Two")
    assert (finished.task.ready, len(finished.loose_ends)) == (True, 2)
    assert ("shown as blocked" in " ".join(finished.notices)) == (outcome == "blocked")
    assert builder.kinds(ref=ref)[2:4] == ["task_finished", "handover"]
    assert builder.get_runbook(task=ref).handover.state_and_next() == ("Half", "The rest")


def test_failed_gives_the_task_back_with_the_reason(builder):
    ref = builder.started()
    assert builder.finish_work(outcome="failed", summary="The API is gone").task.status == "todo"
    assert "failed: The API is gone" in builder.text("start_work", task=ref)


def test_no_change_is_held_to_its_word_and_to_the_same_checks(owner, builder, shop):
    owner.update_project(key="SHOP", verify="test ! -e a")
    builder.started()
    write(shop, "a")
    assert refusal(builder, "no_change")[1]["failed"] == ["verify", "no_change"]
    (shop / "a").unlink()
    assert builder.finish_work(outcome="no change", summary="It worked already").task.status == "done"


@pytest.mark.parametrize(
    ("profile", "unmet"),
    [("routine", []), ("implementation", []), ("debugging", ["cause"]), ("deep-work", ["checkpoint"])],
)
def test_a_profile_sets_what_is_demanded(builder, shop, profile, unmet):
    builder.started(profile=profile)
    assert [name for name, result in builder.checks().items() if result == "fail"] == ["changes", *unmet]
    builder.log_work(kind="decision", text="It was the fuse", why="Seen")
    builder.log_work(kind="checkpoint", text="Mended")
    write(shop, "a")
    assert builder.checks().get("committed") == ("fail" if profile == "deep-work" else None)
    commit(shop, "a")
    assert builder.check_work().passes
    assert builder.read("SHOP-1").status == "doing"
