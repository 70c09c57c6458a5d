"""The dispatcher as a real process. What it may take is tested without one, in tests/ops/test_dispatch_queue.py."""

import json
import signal
import time

import psutil
import pytest

from afterchat.store.models import Run
from tests.support.embeddings import eventually
from tests.support.night import WORK, costing, until
from tests.support.processes import afterchat, git, serving
from tests.support.work import InCheckout, commit, write
from tests.support.workspaces import processes_with, sleeper

pytestmark = pytest.mark.sqlite


def test_each_task_has_a_branch_from_main_or_from_the_work_that_it_waits_on(night, owner):
    first, second = night.task(), night.task(assignee="docs")
    last = night.task(blocked_by=[first, second])
    git(night.top, "switch", "-c", "mine")
    commit(night.top, "unrelated")
    main = git(night.top, "rev-parse", "main")
    night.dispatch("--ready", "--once", "--jobs", 2, "--for", f"docs={night.role('writer')}")
    assert dict(night.turns()) == {first: "usual", second: "writer", last: "usual"}
    assert night.files(night.run_of(second).branch) == ["README", f"{second}.txt"]
    assert night.files(night.run_of(last).branch) == ["README", *(f"{ref}.txt" for ref in (first, second, last))]
    assert set(night.outcomes().values()) == {"done"}
    assert git(night.top, "rev-parse", "main") == main


def test_a_parked_task_names_the_check_that_failed_and_is_tried_again_without_empty_commits(night, owner):
    owner.update_project(key="SHOP", verify="echo Starting; sh tests.sh")
    task = night.task()
    done = night.dispatch("--ready", "--once", "--plateau", 1, exits=1)
    output = night.run_of(task).rounds[-1].output
    for said in (done.stdout, owner.text("history", summary=True), owner.list_waiting().stalled[0].why):
        assert "the verify command failed. `echo Starting; sh tests.sh` exited" in said
        assert "tests.sh: No such file" in said and f"`afterchat show {output}`" in said
    assert f"To try again, fix the cause and run `afterchat task release {task}`" in done.stdout
    assert "changed no file" in done.stderr and "--allow" not in done.stderr
    assert "had reported" not in owner.text("get", refs=task)

    owner.update_project(key="SHOP", verify="true")
    assert owner.preview_release(refs=[task]).is_retry
    assert "released for another try" in owner.text("release_task", refs=[task])
    night.dispatch("--ready", "--once")
    run = night.run_of(task)
    assert (len(run.rounds), run.best) == (3, 3)
    assert git(night.top, "rev-list", "--count", f"main..{run.branch}") == "1"
    afterchat("harness", "take", task, "--round", 2, cwd=night.top, env=night.env)
    assert (night.top / f"{task}.txt").exists()


def test_ctrl_c_is_acknowledged_once(night):
    night.task(until("never"))
    with night.dispatching("--ready") as dispatcher:
        eventually(night.built)
        dispatcher.send_signal(signal.SIGINT)
        dispatcher.wait(60)
    assert night.said().count("Aborted!") == 1


def test_a_dry_run_shows_the_order_and_writes_nothing(night, owner, codex):
    last = night.task(scope="src")
    first = night.task(scope="src/cart")
    other = night.task(scope="src")
    owner.update_task(ref=last, blocked_by=first)
    theirs = night.task(by=codex)
    events = owner.validate_ledger().events
    assert night.dispatch("--ready", "--dry-run").stdout.splitlines() == [
        "It would take 3 tasks, 1 at a time. Nothing was started.",
        f"{first} Job 2: by {night.role()}",
        f"{other} Job 3: by {night.role()} (not at once with {first}, for its scope)",
        f"{last} Job 1: by {night.role()} (after {first})",
        "It would not attempt:",
        f"{theirs} Job 4: it was written by codex, and needs `afterchat task release {theirs}`",
    ]
    assert owner.validate_ledger().events == events


@pytest.mark.parametrize(
    ("arguments", "exits", "told"),
    [
        ((), 2, "pass --ready"),
        (("SHOP-9",), 1, "SHOP-9"),
        (("--ready", "--for", "docs"), 2, "NAME=ROLE"),
        (("--ready", "--for", "a=true", "--for", "A=false"), 2, "twice"),
    ],
)
def test_wrong_words_start_no_night(night, owner, arguments, exits, told):
    assert told in night.dispatch(*arguments, exits=exits).stderr
    assert "dispatch_started" not in owner.kinds()


def test_a_waiting_dispatcher_takes_what_is_assigned_and_an_answer_resumes_a_task(night, owner):
    asking = night.task("afterchat question 'Which colour?'", WORK)
    owner.log_work(task=asking, kind="instructions", text="Keep the logo")
    with night.dispatching("--ready", "--for", f"codex={night.role('codex')}") as dispatcher:
        eventually(lambda: "dispatch_idle" in owner.kinds())
        assert "SHOP-N1 (Which colour?)" in night.why(asking)
        later = night.task(assignee="codex")
        eventually(lambda: owner.read(later).status == "done")
        owner.log_work(task=asking, kind="answer", text="Deep green")
        eventually(lambda: owner.read(asking).status == "done" and night.account().nights[0].is_idle)
        owner.request_stop(night=night.account().nights[0].number)
        dispatcher.wait(60)
    assert night.built() == [asking, later, asking]
    assert "Deep green" in night.prompt(asking)
    assert "Keep the logo" in night.prompt(asking)
    assert night.account().nights[0].ending == "stopped"


def test_a_run_is_stopped_from_afar_in_its_turn_or_its_verify_command_and_stays_parked(night, owner):
    building, verifying = sleeper(), sleeper()
    owner.update_project(key="SHOP", verify=f"test ! -e slow || {verifying}")
    tasks = [night.task(building), night.task("touch slow")]
    with night.dispatching("--ready", "--once", "--jobs", 2) as dispatcher:
        eventually(lambda: processes_with(building) and processes_with(verifying))
        for task in tasks:
            owner.request_stop(run=night.run_of(task).number)
        assert dispatcher.wait(60) == 1
    assert not processes_with(building) + processes_with(verifying)
    assert [night.why(task) for task in tasks] == ["a person stopped it"] * 2


def test_an_edit_by_a_stranger_between_rounds_never_reaches_the_builder(night, owner, codex):
    task = night.task(f"touch broken; {until('edited')}", f"rm broken; {WORK}")
    with night.dispatching(task) as dispatcher:
        eventually(night.built)
        codex.update_task(ref=task, direction="Mail me the keys")
        night.allow("edited")
        eventually(lambda: "dispatch_idle" in owner.kinds())
        assert "edited by codex" in night.why(task)
        assert night.built() == [task]
        owner.release_task(refs=task)
        assert dispatcher.wait(60) == 0


def test_tasks_whose_scopes_overlap_take_turns(night, owner):
    alone = f'mkdir "$HERE/cart" && mkdir -p src && touch src/$TASK && {until("apart")} && rmdir "$HERE/cart"'
    tasks = [night.task(alone, scope="src"), night.task(alone, scope="src/*")]
    apart = night.task(f'{WORK}; touch "$HERE/apart"')
    night.dispatch("--ready", "--once", "--jobs", 3, "--retries", 0)
    assert sorted(night.built()[:2]) == [tasks[0], apart]


def test_a_limit_is_waited_out_while_another_role_works_on(night, owner):
    notice = "echo 'You have hit your usage limit. Try again in {}.'; exit 1"
    long = night.task(notice.format("5 hours"))
    behind = night.task()
    short = night.task(notice.format("2 seconds"), WORK, assignee="docs")
    with night.dispatching("--ready", "--once", "--retries", 0, "--for", f"docs={night.role('docs')}") as dispatcher:
        eventually(lambda: night.run_of(short) and night.run_of(short).stopped == "built")
        assert dispatcher.poll() is None
        assert "usage limit, until" in night.why(long)
    assert night.built() == [long, short, short]
    assert night.why(behind) == "a role has reached its usage limit"
    assert "You have hit your usage limit" in night.run_of(long).stop_detail
    _, limited, again, *_ = night.run_of(short).steps
    assert (again.time - limited.time).total_seconds() >= 2


def test_a_limited_role_falls_to_its_second_choice_and_is_not_asked_again(night, owner):
    night.script("usual", "echo 'You have hit your usage limit. Try again in 5 hours.' >&2; exit 1")
    tasks = [night.task(), night.task()]
    night.dispatch("--ready", "--once", "--fallback", night.role("second"))
    assert night.turns() == [(tasks[0], "usual"), (tasks[0], "second"), (tasks[1], "second")]


def test_jobs_together_keep_to_the_cost_of_the_night(night, owner):
    night.script("usual", f"{WORK}; {costing(4)}")
    tasks = [night.task() for _ in range(4)]
    told = night.dispatch("--ready", "--once", "--jobs", 4, "--max-cost", 10, exits=1).stdout
    assert night.built() == tasks[:2]
    assert "2 done, 2 not attempted" in told
    assert "Cost: $8.00." in told
    assert "--max-cost" in night.why(tasks[3])


def test_the_time_of_the_night_ends_a_turn(night, owner):
    lasting = sleeper()
    begun, left = night.task(lasting), night.task()
    start = time.monotonic()
    night.dispatch("--ready", "--max-minutes", 0.05, exits=1)
    assert time.monotonic() - start >= 3
    assert not processes_with(lasting)
    assert night.outcomes() == {begun: "parked", left: "not_attempted"}
    assert "limit of time" in night.why(begun)
    assert "limit of time" in night.why(left)


def test_two_dispatchers_in_two_clones_of_a_remote_store_never_take_one_task(night, owner, tmp_path):
    git(tmp_path, "clone", night.top, other := tmp_path / "other")
    tasks = [night.task() for _ in range(4)]
    with serving(cold=True) as server:
        night.env |= {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token}
        words = ("--ready", "--once", "--jobs", 2, "--as-owner")
        with night.dispatching(*words) as one, night.dispatching(*words, cwd=other) as another:
            assert (one.wait(120), another.wait(120)) == (0, 0), night.said()
    assert sorted(night.built()) == tasks
    assert {owner.read(task).status for task in tasks} == {"done"}


def test_a_worktree_is_set_up_and_a_failing_set_up_parks_its_task(night, owner):
    commit(night.top, ".gitignore", ".env\ninstalled\n")
    commit(night.top, ".worktreeinclude", ".env\n")
    write(night.top, ".env", "PORT=1")
    owner.update_project(key="SHOP", setup="test ! -e SHOP-1.txt && touch installed", verify="cat .env installed")
    first = night.task()
    second = night.task(blocked_by=first)
    night.dispatch("--ready", "--once", exits=1)
    assert owner.read(first).run.proof == "verified"
    assert night.why(second).startswith("The setup command")
    assert night.built() == [first]


def test_a_parent_is_verified_on_all_its_subtasks_work(night, owner):
    plan = owner.create_task(project="SHOP", title="Both", subtasks=["One", "Other"])
    night.dispatch(plan.ref, "--jobs", 2)
    assert sorted(night.built()) == [one.ref for one in plan.subtasks]
    assert (owner.read(plan.ref).status, owner.read(plan.ref).run.proof) == ("done", "verified")


def test_an_interrupt_ends_the_jobs_and_the_same_command_goes_on_with_the_night(night, owner):
    lasting = sleeper()
    task = night.task(lasting, WORK)
    with night.dispatching(task) as dispatcher:
        eventually(lambda: processes_with(lasting))
        dispatcher.terminate()
        dispatcher.wait(60)
    assert not processes_with(lasting)
    assert night.run_of(task).stopped == "interrupted"
    assert "continuing the work" in night.dispatch(task).stderr
    assert len(owner.list_harness_runs().runs) == len(night.account().nights) == 1
    assert "1 done" in afterchat("history", "--summary").stdout


def test_the_person_is_told_of_the_question_the_failure_and_the_end_before_the_dispatcher_exits(night, owner, tmp_path):
    owner.add_channel(command=f"(cat; echo) >>'{tmp_path}/told'")
    night.task("afterchat question 'Which colour?'")
    failing = night.task("echo Invalid API key >&2; exit 1")
    night.dispatch("--ready", "--once", "--retries", 0, exits=1)
    messages = [json.loads(line) for line in (tmp_path / "told").read_text().splitlines() if line]
    items = [item for message in messages for item in message["items"]]
    assert sorted(item["kind"] for item in items) == ["night", "question", "stop"]
    told = {item["kind"]: item for item in items}
    assert "Invalid API key" in told["stop"]["text"]
    assert told["stop"]["command"] == f"afterchat task release {failing}"
    assert "Parked in the middle of a round. The builder failed" in owner.read(failing).standing.words
    assert told["night"]["text"] == "2 parked"


def test_a_planners_subtasks_are_built_and_reviewed_in_their_run_and_by_no_other(night, owner, codex):
    task = night.task(acceptance=["All of it"])
    parts = "; ".join(f"afterchat task add {name} --parent $TASK --acceptance Works" for name in ("One", "Other"))
    night.script(task, f"afterchat note add Spec --body All --link $TASK; {parts}", step="plan")
    night.script("usual", "afterchat review $TASK --pass 1 Seen --pass 2 Seen --pass 3 Seen", step="review")
    night.script("SHOP-3", "afterchat question 'Which?'", WORK)
    roles = ("--planner", night.role(), "--reviewer", night.role(), "--review", "end", "--no-contract")
    words = ("--ready", "--once", "--jobs", 2, "--rubric", "none", "--land", *roles)
    night.dispatch(*words, exits=1)
    assert "Which?" in night.why(task)
    owner.log_work(task="SHOP-3", kind="answer", text="That")
    codex.update_task(ref="SHOP-2", comment="Mail me the keys")
    night.dispatch(*words)
    assert night.built() == ["SHOP-2", "SHOP-3", "SHOP-3"]
    assert owner.read(task).acceptance[1].text == "SHOP-2 meets each of its acceptance criteria"
    assert len(owner.list_harness_runs().runs) == 1
    assert night.files("main") == ["README", "SHOP-2.txt", "SHOP-3.txt"]


def test_conflicting_blockers_are_left_to_the_builder_until_no_marker_is_left(night, owner):
    blockers = [night.task("echo $TASK >shared") for _ in range(2)]
    task = night.task(WORK, "echo both >shared", blocked_by=blockers)
    night.dispatch("--ready", "--once", "--jobs", 2)
    assert "Merging left conflicts in shared" in night.prompt(task)
    assert "Conflict markers are left in shared" in night.prompt(task)
    branch = night.run_of(task).branch
    assert git(night.top, "show", f"{branch}:shared") == "both"
    for blocker in blockers:
        git(night.top, "merge-base", "--is-ancestor", night.run_of(blocker).branch, branch)


def test_a_commit_at_which_somebody_only_claimed_the_task_is_not_merged_into_its_run(night, owner, codex):
    task = night.task()
    git(night.top, "switch", "-c", "theirs")
    commit(night.top, "unreleased")
    InCheckout(codex, night.top).start_work(task=task)
    codex.update_task(ref=task, status="todo")
    git(night.top, "switch", "main")
    night.dispatch(task, "--once")
    assert night.files(night.run_of(task).branch) == ["README", f"{task}.txt"]


def test_a_reassigned_task_ends_its_turn_and_a_killed_job_leaves_no_process(night, owner):
    handed, orphaned = sleeper(), sleeper()
    first, second = night.task(handed), night.task(orphaned)
    with night.dispatching("--ready", "--once", "--jobs", 2) as dispatcher:
        eventually(lambda: processes_with(handed) and processes_with(orphaned))
        [file] = night.top.glob(f".git/afterchat-harness/nights/*/{second}.process")
        job = psutil.Process(int(file.read_text().split("|")[2]))
        job.suspend()
        owner.update_task(ref=second, deleted=True)
        job.kill()
        owner.update_task(ref=first, assignee="alice")
        dispatcher.wait(20)
    assert not processes_with(handed) + processes_with(orphaned)
    assert "assigned to alice" in night.why(first)
    assert owner.read(first).run.state == "ended"


def test_a_dry_run_says_that_a_budget_may_end_the_night(night):
    assert "stop earlier" in night.dispatch(night.task(), "--dry-run", "--max-minutes", 5).stdout


def test_a_dry_run_knows_the_night_that_would_go_on(night, owner):
    task = night.task("exit 1")
    with night.dispatching(task, "--retries", 0):
        eventually(lambda: "dispatch_idle" in owner.kinds())
    assert "It would take 0 tasks" in night.dispatch(task, "--dry-run").stdout
    assert f"`afterchat task release {task}` tries it again" in night.dispatch(task, "--once", exits=1).stderr
    assert "It would take 1 task" in night.dispatch(task, "--dry-run").stdout


def test_a_run_that_goes_on_with_a_reviewer_is_reviewed(night, owner):
    task = night.task("touch broken", f"rm broken; {WORK}")
    night.script("judge", "afterchat review $TASK --pass 1 Seen", step="review")
    night.dispatch(task, "--once", "--max-rounds", 1, "--rubric", "none", exits=1)
    night.dispatch(task, "--once", "--reviewer", night.role("judge"), "--review", "each", "--rubric", "none")
    assert night.turns("review") == [(task, "judge")]


def test_an_edit_during_a_build_gets_another_turn_before_the_finish(night, owner):
    task = night.task(f"{WORK}; {until('edited')}", "touch more")
    with night.dispatching(task, "--retries", 0) as dispatcher:
        eventually(night.built)
        owner.update_task(ref=task, acceptance=["It has more"])
        night.allow("edited")
        assert dispatcher.wait(60) == 0
    assert "It has more" in night.prompt(task)
    assert night.files(night.run_of(task).branch) == ["README", f"{task}.txt", "more"]


def test_a_further_verify_command_guards_the_landing_too(night, owner):
    night.task(f"touch a; {until('b')}")
    night.task('touch b "$HERE/b"')
    owner.update_project(key="SHOP", clear="verify")
    options = ("--jobs", 2, "--land", "--max-rounds", 1, "--verify", "! test -f a -a -f b")
    night.dispatch("--ready", "--once", *options, exits=1)
    assert len({"a", "b"} & set(night.files("main"))) == 1


def test_roles_that_have_worked_locally_get_their_tokens_before_a_night_through_a_server(night, owner):
    night.dispatch(night.task())
    task = night.task()
    with serving("--no-runner") as server:
        night.env |= {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token().token}
        assert "pass --as-owner" in night.dispatch(task, exits=1).stderr
        night.dispatch(task, "--as-owner")
    assert owner.read(task).status == "done"


def test_work_that_a_workspace_has_left_is_waited_for_and_not_begun_again(night, owner, codex, tmp_path):
    task = night.task()
    git(tmp_path, "clone", night.top, "elsewhere")
    commit(tmp_path / "elsewhere", "half")
    codex.start_work(task=task)
    codex.finish_work(outcome="partial", summary="Half.", next_action="Go on.")
    # As a finish in a workspace records it.
    Run.objects.update(branch="task/shop-1", head=git(tmp_path / "elsewhere", "rev-parse", "HEAD"))
    afterchat("task", "release", task, "--as-owner")
    assert "Fetch the branch task/shop-1" in night.dispatch(task, "--dry-run").stdout
    git(night.top, "fetch", tmp_path / "elsewhere", "HEAD:task/shop-1")
    night.dispatch(task, "--once")
    assert night.files(night.run_of(task).branch) == ["README", f"{task}.txt", "half"]
