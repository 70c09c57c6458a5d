"""Choosing a history's steps, and comparing the four faces with the model after the last."""

from tests.histories import cast, html_faces, steps, text_faces
from tests.histories.history import Disagreement
from tests.histories.model import BROKEN

FACES = (html_faces.today, html_faces.task_pages, text_faces.briefing, text_faces.summary)


def play(history):
    chance = history.chance
    history.plan()
    task = history.tasks[-1]
    for _ in range(chance.randint(7, 12)):
        # Mostly one task is followed, so that its story gets long.
        if task.is_deleted or chance.random() < 0.2:
            task = chance.choice(history.tasks)
        _take_a_step(history, task)
    # Or a third of all tasks would end as "working", which tells the least.
    while task.outcome == "working" and chance.random() < 0.85:
        _take_a_step(history, task)
    # Or few would end merged, since a finish is so often the last step.
    if task.is_finished and not task.is_deleted and _can_land(history, task) and chance.random() < 0.5:
        steps.land(history, task)
    _compare(history)


def _take_a_step(history, task):
    if weights := _weights(history, task):
        [step] = history.chance.choices(list(weights), list(weights.values()))
        step(history, task)


def _weights(history, task):
    """Give the steps that are possible now, each with how likely it is."""
    if task.is_deleted:
        return {}
    weights = {steps.look: 1, steps.advance_main: 1}
    if task.is_claimed:
        weights |= _of_a_claim(history, task)
    elif _can_land(history, task):
        weights[steps.land] = 14 if task.is_finished else 1
    if history.landings[task]:
        weights[steps.revert] = 3
    if task.question:
        weights[steps.answer] = 4
    if not _is_counted_by_a_parent(task):
        weights |= _of_a_status(task)
    return weights


def _of_a_claim(history, task):
    if task not in history.processes:
        return {}
    has_changes = bool(task.changes())
    weights = {
        steps.edit: 5 if has_changes else 24,
        steps.finish: 20 if has_changes or task.note else 4,
        steps.stop: 6,
        steps.checkpoint: 1,
        steps.write_note: 2,
        steps.kill: 2,
        steps.idle: 1,
    }
    if not task.question:
        weights[steps.ask] = 2
    if history.has_verify and not any(BROKEN in one.committed for one in history.worktrees[task]):
        weights[steps.gut_the_check] = 1
    return weights


def _of_a_status(task):
    weights = {steps.set_by_hand: 2, steps.delete: 0.2}
    if task.is_open:
        weights[steps.start] = 2 if task.outcome == "working" or task.status == "review" else 16
        weights[steps.defer] = 0.5
        weights[steps.assign] = 0.5
    if task.status == "review" and not task.has_open_subtasks:
        weights[steps.review] = 16
    if task.deed and task.deed.review and not task.deed.closed_by:
        weights[steps.overrule] = 6
    return weights


def _can_land(history, task):
    worktree = task.worktree
    # A gutted check on the main branch would be every later task's check.
    if worktree not in history.worktrees[task] or BROKEN in worktree.committed:
        return False
    return bool(task.changes() - history.main)


def _is_counted_by_a_parent(task):
    """Whether a finished ancestor has only its subtasks' code. No rule says what reopening one of those does to it."""
    parent = task.parent
    if not parent:
        return False
    is_of_subtasks = parent.is_finished and (parent.deed.is_of_subtasks or parent.deed.proof == "no_code")
    return is_of_subtasks or _is_counted_by_a_parent(parent)


def _compare(history):
    history.repository.before_reading()
    expected = {task.ref: task.facts(history.main) for task in history.tasks}
    for task in history.tasks:
        expected[task.ref]["offered"] = task.is_offered_to(cast.READER)
    faults = []
    # The first to be read is the one that has to notice a kill or a merge.
    for face in history.chance.sample(FACES, len(FACES)):
        readings = face(history)
        shown = {ref for ref, facts in readings if "proof" in facts}
        for task in history.tasks:
            if task.ref not in shown and (task.has_story or face in (html_faces.task_pages, text_faces.briefing)):
                faults.append(f"{face.__name__} does not tell of {task.ref}")
        for ref, facts in readings:
            for name, value in facts.items():
                if value != expected[ref][name]:
                    faults.append(f"{face.__name__}, {ref}: {name} is {value!r}, not {expected[ref][name]!r}")
    if faults:
        raise Disagreement("\n".join(dict.fromkeys(faults)))
    for facts in expected.values():
        history.counts.update(f"seen {name}={facts[name]}" for name in ("outcome", "proof", "merged", "ready"))
