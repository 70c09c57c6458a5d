"""What waits on a person after a dispatcher's night, and the words for the night's events."""


def a_night(owner, **selection):
    return owner.start_night(project="SHOP", key="a" * 32, **{"ready": True} | selection).number


def a_failed_run(owner, task, night, why="failed"):
    run = owner.dispatch_task(task=task, night=night, key=task.encode().hex().ljust(32, "0"), builder="builder").number
    owner.log_harness_step(run=run, task=task, step="build", result="crash", night=night, exit_code=3, round=1)
    owner.stop_harness(run=run, why=why, detail="No key", night=night)
    return run


def stalled(person, **asked):
    return {one.ref: one.why for one in person.list_waiting(**asked).stalled}


def test_a_parked_task_waits_until_it_is_released_shelved_or_claimed(owner, codex):
    released, shelved, claimed, resumed = (owner.task(f"Task {number}") for number in range(4))
    night = a_night(owner, takes_unassigned=True)
    for task in (released, shelved, claimed):
        a_failed_run(owner, task, night)
    a_failed_run(owner, resumed, night, why="time")
    assert stalled(owner) == dict.fromkeys((released, shelved, claimed), "No key")
    assert owner.list_waiting(limit=0).total == 3
    assert list(stalled(owner, ref=shelved)) == [shelved]
    assert not stalled(codex)
    assert not stalled(owner.new_person("ada", reader="SHOP"))

    owner.release_task(refs=[released])
    owner.update_task(ref=shelved, status="backlog")
    codex.start_work(task=claimed)
    assert owner.list_waiting().total == 0


def test_a_task_needs_a_release_only_if_a_dispatcher_was_to_take_it(owner, codex):
    unassigned, assigned = codex.task("Anybody's"), codex.task("Assigned", assignee="codex")
    codex.task("The owner's", assignee="owner")
    assert not stalled(owner)

    owner.end_night(night=a_night(owner, takes_unassigned=True, assignees=["codex"]), ending="finished")
    codex.task("Filed since")
    assert stalled(owner) == dict.fromkeys((unassigned, assigned), "it was written by codex")
    assert "it was written by codex" in owner.text("list_waiting")
    owner.release_task(refs=[assigned])
    assert list(stalled(owner)) == [unassigned]


def test_history_tells_a_night_in_words(owner):
    task = owner.task()
    night = a_night(owner, takes_unassigned=True)
    run = a_failed_run(owner, task, night)
    owner.end_night(night=night, ending="finished")
    told = owner.text("history")
    assert f"to builder, as run {run}" in told
    assert f"run {run}, round 1: the build crashed with exit code 3" in told
    assert f"run {run} ended because a role or a step kept failing" in told
    assert f"dispatcher {night} ended because nothing more could be done; 1 parked" in told
