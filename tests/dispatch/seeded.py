"""A whole night of mishaps, drawn from a seed. The tests play one, and `bench.dispatch --night SEED` any other."""

import random
from collections import Counter

from afterchat.system import liveness
from tests.support.embeddings import eventually
from tests.support.night import WORK, costing
from tests.support.processes import git
from tests.support.workspaces import processes_with, sleeper

TASKS, JOBS = 30, 4
HANG = sleeper()
FIRST_TIME = 'mkdir "$HERE/$TASK.once" 2>/dev/null'
ASK = f'if grep -q \'Go ahead\' "$HERE/$TASK.build.prompt"; then {WORK}; else afterchat question "May $TASK?"; fi'
# A turn that is cut off is taken again, so each script goes by what it finds, and not by the number of its turn.
SCRIPTS = {
    "plain": f"{WORK}; {costing(0.25)}",
    "answered": ASK,
    "unanswered": ASK,
    "fails": "echo 'Invalid API key' >&2; exit 1",
    "hangs": f"if {FIRST_TIME}; then {HANG}; fi; {WORK}",
    "limited": f"if {FIRST_TIME}; then echo 'Usage limit reached. Try again in 2 seconds'; exit 1; fi; {WORK}",
    "conflicts": f"echo $TASK >shared; {WORK}",
    # Each passes alone. Together they fail the verify command.
    "left": f"if [ -e right ]; then rm -f left; else touch left; fi; {WORK}",
    "right": f"if [ -e left ]; then rm -f right; else touch right; fi; {WORK}",
}
# These come first and wait for nothing, so that all four start from the same commit.
CLASHING = ("conflicts", "conflicts", "left", "right")
MISHAPS = ("answered", "answered", "unanswered", "fails", "fails", "hangs", "limited", "limited")


def plan(night, seed):
    """Make the tasks. Returns each one's kind and blockers."""
    chance = random.Random(seed)
    kinds = [*MISHAPS, *["plain"] * (TASKS - len(MISHAPS) - len(CLASHING))]
    chance.shuffle(kinds)
    tasks = {night.task(SCRIPTS[kind]): (kind, []) for kind in CLASHING}
    for kind in kinds:
        # A mishap that waited on a parked task would never happen.
        earlier = [ref for ref in tasks if kind == "plain" or outcome(tasks, ref) == "landed"]
        blockers = chance.sample(earlier, chance.choice((0, 1, 1, 2)))
        tasks[night.task(SCRIPTS[kind], blocked_by=blockers)] = kind, blockers
    return tasks


def outcome(tasks, ref):
    kind, blockers = tasks[ref]
    if any(outcome(tasks, blocker) != "landed" for blocker in blockers):
        return "not_attempted"
    return "parked" if kind in ("unanswered", "fails") else "landed"


def play(night, seed):
    owner, tasks = night.owner, plan(night, seed)
    words = ("--ready", "--jobs", JOBS, "--land", "--retries", 2, "--role-minutes", 0.3)

    def has_built(count):
        for question in owner.list_waiting().questions:
            if tasks[question.task][0] == "answered":
                owner.log_work(task=question.task, kind="answer", question_ref=question.ref, text="Go ahead")
        return len(set(night.built())) >= count

    # First the dispatcher alone is killed, and then with its jobs, as by a power cut.
    with night.dispatching(*words) as dispatcher:
        eventually(lambda: has_built(7), 300)
        dispatcher.kill()
    with night.dispatching(*words) as dispatcher:
        eventually(lambda: has_built(14), 300)
        dispatcher.kill()
        for file in night.top.glob(".git/afterchat-harness/nights/*/*.process"):
            liveness.end(file.read_text(), patience_s=0)
    for _ in range(1 + MISHAPS.count("answered")):
        with night.dispatching(*words, "--once") as dispatcher:
            eventually(lambda: has_built(0) and dispatcher.poll() is not None, 600)
        # An answer may have come just too late for that one.
        if has_built(0) and not owner.list_items(project="SHOP", ready=True).total > MISHAPS.count("fails"):
            break
    check(night, tasks)


def check(night, tasks):
    owner = night.owner
    expected = {ref: outcome(tasks, ref) for ref in tasks}
    assert night.outcomes() == expected, night.said()
    landed = [ref for ref in tasks if expected[ref] == "landed"]
    assert {f"{ref}.txt" for ref in landed} == {name for name in night.files("main") if name.endswith(".txt")}
    assert not git(night.top, "status", "--porcelain")
    assert not processes_with(HANG)

    for commit in git(night.top, "log", "--walk-reflogs", "--format=%H", "main").split():
        files = set(night.files(commit))
        assert not {"left", "right"} <= files
        assert "shared" not in files or "<<<<" not in git(night.top, "show", f"{commit}:shared")
        for ref, (_, blockers) in tasks.items():
            assert f"{ref}.txt" not in files or all(f"{blocker}.txt" in files for blocker in blockers)

    # One of each clashing pair is sent back, and an answer takes a second round. Nothing else is built again.
    sent_back = [event.ref for event in owner.history(project="SHOP", event="land_refused").events]
    assert sorted(tasks[ref][0] in ("left", "right") for ref in sent_back) == [False, True]
    runs = owner.list_harness_runs(limit=100).runs
    steps = [one for run in runs for one in run.steps]
    builds = Counter(one.task for one in steps if (one.step, one.result) == ("build", "done"))
    wanted = Counter([*landed, *sent_back])
    wanted.update(ref for ref in tasks if tasks[ref][0] in ("answered", "unanswered"))
    # If the turn that asked was cut off, the answer may be there when it is taken again. Then one round is enough.
    first_turns = Counter(one.task for one in steps if (one.step, one.result, one.round) == ("build", "started", 1))
    wanted.subtract(ref for ref in tasks if tasks[ref][0] == "answered" and first_turns[ref] > 1 and builds[ref] == 1)
    assert builds == wanted, f"Too many: {builds - wanted}. Too few: {wanted - builds}.\n{night.said()}"
    failed_turns = sum(one.result in ("crash", "timeout", "rate_limit") for one in steps)
    assert len(night.built()) <= builds.total() + failed_turns + JOBS
    branches = git(night.top, "branch", "--format=%(refname:short)").split()
    assert set(branches) == {"main", *(run.branch for run in runs if expected[run.task] == "parked")}
