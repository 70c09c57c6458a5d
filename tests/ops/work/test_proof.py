"""What may be called verified."""

import pytest

from afterchat.errors import Invalid
from afterchat.schemas.remote import Envelope
from tests.ops.work.test_finish_work import refusal
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write

PASSED = [{"result": "pass", "evidence": "Seen"}]


@pytest.fixture
def checked(owner, shop):
    """The project's test wants the cart to be fixed."""
    commit(shop, "test.sh", "grep -q fixed src/cart.py\n")
    owner.update_project(key="SHOP", verify="sh test.sh")


def test_completed_with_nothing_changed_is_refused_and_no_change_is_not_verified(owner, builder, tmp_path):
    owner.update_project(key="SHOP", verify=f"echo x >>{tmp_path}/runs")
    owner.briefing()
    ref = builder.started()
    builder.log_work(kind="decision", text="Use Stripe", why="It is there")
    message, facts = refusal(builder)
    assert (facts["failed"], "outcome no_change" in message) == (["changes"], True)
    done = builder.finish_work(outcome="no_change", summary="It worked already").task
    assert (done.status, done.merge, (tmp_path / "runs").read_text()) == ("done", None, "x\n")
    for text in (builder.text("list_items", status="done"), owner.text("briefing")):
        assert (f"{ref} [done, no change]" in text, "verified" in text) == (True, False)


def test_work_whose_product_is_a_note_or_a_file_finishes_and_says_so(owner, builder, claude):
    owner.update_project(key="SHOP", verify="true")
    ref = builder.started()
    claude.note("Somebody else's", link=ref)
    loose = builder.note("Stripe is cheapest")
    assert f"If {loose} is the task's result" in refusal(builder)[0]
    report = builder.file("a,b", "prices.csv", link=ref)
    text = builder.text("finish_work", outcome="completed", summary=f"See {loose}")
    assert "[done, no code]" in text
    assert f"the result is {loose}, {report}" in builder.text("get", refs=ref)


@pytest.mark.sqlite
def test_work_that_began_with_no_checkout_must_have_changed_something_too(owner, codex, builder, shop):
    owner.update_project(key="SHOP", verify="true")
    codex.start_work(task=codex.task())
    assert refusal(builder)[1]["failed"] == ["changes"]
    git(shop, "checkout", "-b", "side")
    commit(shop, "a")
    assert builder.finish_work(outcome="completed").task.run.proof == "verified"


def test_a_gutted_check_waits_for_review_with_the_change_named(builder, claude, shop, checked):
    ref = builder.started()
    commit(shop, "test.sh", "exit 0\n")
    builder.log_work(kind="handover", text="Done", next_action="Finish")
    builder.start_work(task=ref)
    text = builder.text("finish_work", outcome="completed")
    assert "[review, check changed]" in text
    assert "the check itself was changed, in test.sh. The original check exits 1" in text
    assert (git(shop, "status", "--porcelain"), (shop / "test.sh").read_text()) == ("", "exit 0\n")
    on_top = builder.worked("On top of it")
    assert builder.finish_work(task=on_top, outcome="completed").task.run.proof == "check_changed"
    assert "Only a person" in builder.refused("update_task", ref=ref, status="done")
    claude.review_work(task=ref, verdicts=PASSED)
    told = claude.text("get", refs=ref)
    assert ("[done, check changed]" in told, "the check was changed in test.sh" in told) == (True, True)


@pytest.mark.sqlite
def test_adding_to_the_check_is_verified_with_what_is_installed(owner, builder, shop):
    commit(shop, ".gitignore", "node_modules\n")
    write(shop, "node_modules/tool", "grep -q fixed src/cart.py")
    commit(shop, "test.sh", "sh node_modules/tool && git diff --stat\n")
    owner.update_project(key="SHOP", verify=f"cd {shop} && sh test.sh")
    builder.started()
    write(shop, "src/cart.py", "fixed")
    commit(shop, "test.sh", "sh node_modules/tool && test -s src/cart.py\n")
    text = builder.text("finish_work", outcome="completed")
    assert ("[done, verified]" in text, "also passes the original check" in text) == (True, True)


@pytest.mark.sqlite
def test_deleting_a_failing_test_is_no_proof_and_adding_one_runs_once(owner, builder, shop, tmp_path):
    commit(shop, "tests/cart.sh", "grep -q fixed src/cart.py")
    commit(shop, "tests/other.sh", "true")
    owner.update_project(key="SHOP", verify=f"echo x >>{tmp_path}/runs; for one in tests/*; do sh $one; done")
    ref = builder.started()
    git(shop, "rm", "tests/cart.sh")
    assert builder.finish_work(outcome="completed").task.run.proof == "check_changed"
    git(shop, "commit", "-m", "Fewer tests")
    owner.review_work(task=ref, verdicts=[{"result": "pass", "evidence": "That test was wrong"}])
    builder.started("Another")
    commit(shop, "tests/new.sh", "true")
    assert builder.finish_work(outcome="completed").task.run.proof == "verified"
    assert (tmp_path / "runs").read_text() == "x\n" * 3


@pytest.mark.sqlite
@pytest.mark.parametrize("is_new_rule", [True, False])
def test_a_fix_that_git_ignores_is_named_and_is_not_verified_at_the_commit(owner, builder, shop, is_new_rule):
    owner.update_project(key="SHOP", verify="test -e lib/fix.py && date >made.log")
    commit(shop, ".gitignore", "*.log\n" if is_new_rule else "*.log\nlib/\nnode_modules/\n.env\n")
    write(shop, ".env", "The user's own")
    ref = builder.started()
    write(shop, "lib/fix.py")
    write(shop, "node_modules/left-pad/index.js")
    write(shop, ".gitignore", "*.log\nlib/\nnode_modules/\n.env\n")
    commit(shop, "src/cart.py", "import fix")
    text = builder.text("finish_work", outcome="completed")
    assert ("[done, verified, uncommitted]" in text, "git ignores lib/fix.py, so" in text) == (True, True)
    assert "git ignores lib/fix.py" in builder.text("get", refs=ref).partition("\n\n")[0]


@pytest.mark.sqlite
def test_a_command_of_several_lines_fails_with_its_first(owner, builder):
    owner.update_project(key="SHOP", verify="test -e missing\ntrue")
    builder.worked()
    assert refusal(builder)[1]["failed"] == ["verify"]


def test_a_parent_finishes_after_its_subtasks_and_is_merged_when_they_are(owner, codex, builder, shop, in_worktree):
    owner.update_project(key="SHOP", verify="true")
    plan = builder.create_task(title="Checkout", subtasks=["Cards", "Cheques"])
    cards, cheques = (one.ref for one in plan.subtasks)
    builder.start_work(task=plan.ref)
    assert f"still open: {cards}, {cheques}" in refusal(builder)[0]
    assert "subtasks" in refusal(builder, "no_change")[1]["failed"]
    owner.update_task(ref=cheques, status="dropped", reason="Nobody asks")
    side = in_worktree(codex, "cards")
    side.start_work(task=cards)
    commit(side.folder, "cards.py")
    side.finish_work(outcome="completed")

    text = builder.text("finish_work", outcome="completed")
    assert ("[done, unverified]" in text, f"lacks the code of {cards}" in text) == (True, True)
    assert builder.read(plan.ref).merge.state == "unmerged"
    git(shop, "merge", "cards")
    assert builder.read(plan.ref).merge.commit == git(shop, "rev-parse", "main")


def test_a_review_does_not_close_a_parent_that_has_gained_a_subtask(codex, claude):
    codex.start_work(task=(ref := codex.task(needs_review=True)))
    codex.finish_work(outcome="completed")
    late = codex.task("Late", parent=ref)
    assert f"open subtasks, {late}" in claude.refused("review_work", task=ref, verdicts=PASSED)


@pytest.mark.sqlite
def test_a_pass_is_kept_for_the_same_files_only(owner, codex, shop, tmp_path):
    owner.update_project(key="SHOP", verify=f"echo x >>{tmp_path}/runs")
    builder = InCheckout(codex, shop)
    ref = builder.worked(scope="docs")
    assert "finish again with scope=src/shop-1.py" in refusal(builder)[0]
    commit(shop, "lib/more.py")
    refusal(builder, scope="src")
    assert builder.finish_work(outcome="completed", scope="lib").task.run.scope == ["docs", "src", "lib"]
    assert (tmp_path / "runs").read_text() == "x\nx\n"
    assert builder.kinds(ref=ref).count("task_started") == 1


@pytest.mark.sqlite
def test_a_parent_is_not_verified_through_subtasks_that_delivered_nothing(owner, builder):
    owner.update_project(key="SHOP", verify="true")
    for name, proof in (("no_change", "no_code"), ("by hand", "unverified")):
        plan = builder.create_task(title=name, subtasks=["Part"])
        if name == "by hand":
            owner.update_task(ref=plan.subtasks[0].ref, status="done", reason="Seen")
        else:
            builder.start_work(task=plan.subtasks[0].ref)
            builder.finish_work(outcome=name, summary="It was there")
        builder.start_work(task=plan.ref)
        assert builder.finish_work(outcome="completed").task.run.proof == proof


@pytest.mark.sqlite
def test_the_check_as_it_stood_writes_nothing_into_the_checkout(owner, builder, shop):
    commit(shop, ".gitignore", "build\n")
    commit(shop, "test.sh", "echo old >build/made\n")
    write(shop, "build/made")
    owner.update_project(key="SHOP", verify="sh test.sh")
    builder.started()
    commit(shop, "test.sh", "echo new >build/made\n")
    assert (builder.finish_work(outcome="completed").task.run.proof, (shop / "build/made").read_text()) == (
        "verified",
        "new\n",
    )


@pytest.mark.sqlite
@pytest.mark.parametrize("path", ["/home/ada/test_x.sh", "tests/../../x.sh"])
def test_a_client_cannot_name_a_changed_file_outside_the_repository(path):
    evidence = {"run_id": 1, "head": None, "tree": None, "files": {}, "changed": {path: "gone"}}
    with pytest.raises(Invalid, match="malformed"):
        Envelope.parse({"evidence": evidence})


@pytest.mark.sqlite
def test_what_another_agent_has_finished_in_the_same_checkout_proves_nothing_of_this_task(owner, builder, claude, shop):
    owner.update_project(key="SHOP", verify="true")
    builder.started()
    other = InCheckout(claude, shop)
    theirs = other.worked("Theirs")
    other.finish_work(outcome="completed")
    text = builder.text("finish_work", outcome="completed")
    assert ("[done, unverified]" in text, f"all that has changed was finished as {theirs}" in text) == (True, True)


@pytest.mark.sqlite
def test_a_resumed_run_that_was_put_back_by_hand_keeps_its_own_changes(owner, builder, shop):
    ref = builder.started()
    write(shop, "first.py")
    builder.finish_work(outcome="partial", summary="Begun", next_action="Go on")
    (shop / "first.py").unlink()
    builder.start_work(task=ref)
    write(shop, "second.py")
    owner.update_task(ref=ref, status="todo")
    builder.start_work(task=ref)
    assert builder.finish_work(outcome="completed").task.status == "done"
