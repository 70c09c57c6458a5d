from afterchat.domain.harness_words import FINAL, WHY
from afterchat.domain.times import age, when
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.harness import HarnessDetail, HarnessRound, HarnessRun, HarnessRuns, HarnessStep, RunCheck, Trial

RESULTS = {
    "timeout": "timed out",
    "crash": "crashed",
    "rate_limit": "hit a rate limit",
    "outdated": "ended, but the task was changed meanwhile",
    "no_answer": "ended without its answer",
}
_FAILED_CHECKS = {
    "verify": "the verify command failed",
    "verify_clean": "the verify command changed files",
    "questions": "a question is open",
    "changes": "no file was changed for this task",
    "no_change": "files were changed after all",
    "scope": "files outside the task's scope were changed",
    "subtasks": "a subtask is open or not merged",
}
_HOW_TO_RESUME: dict[str | None, str] = {
    None: ", if it was killed",
    "rounds": ", with a higher --max-rounds",
    "time": ", with a higher --max-minutes",
    "cost": ", with a higher --max-cost",
    "plateau": ", with a higher --plateau",
    "person": ", once that is settled",
}


def duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {seconds} s" if minutes else f"{seconds} s"


def money(dollars: float | None) -> str:
    if dollars is None:
        return "unknown"
    return f"${dollars:,.2f}" if dollars >= 0.01 or not dollars else "under $0.01"


def cost(run: HarnessRun) -> str:
    return money(run.cost_usd) + ("" if run.cost_usd is None or run.is_cost_whole else " and some unknown")


def state(run: HarnessRun) -> str:
    if run.limited_until:
        return f"waits, as {WHY['limit']}, until {when(run.limited_until)}"
    if run.stopped:
        return f"stopped, as {WHY[run.stopped]}"
    return f"{'silent' if run.is_silent else 'not stopped'}; last heard {age(run.last_at)}" + (
        f" ({step(run.steps[-1])})" if run.steps else ""
    )


def step(one: HarnessStep) -> str:
    # The step runs every check of a finish, and "verify" would blame the verify command for any of them.
    name = "checks" if one.step == "verify" else one.step
    result = _check_result(one) if one.step == "verify" else RESULTS.get(one.result, one.result)
    what = f"round {one.round} {name}" if one.round else name
    by = f" by {one.agent}" if one.agent else ""
    code = f" with exit code {one.exit_code}" if one.result == "crash" and one.exit_code else ""
    line = f"{one.task} {what}{by}: {result}{code}{lines.aside(one.note)}"
    if one.unobservable:
        line += f"; it cannot observe criterion {', '.join(map(str, one.unobservable))}"
    if one.edited:
        line += "; it changed tracked files, so its verdict may not be of this commit"
    return line


def _check_result(one: HarnessStep) -> str:
    if one.result != "refused":
        return "passed" if one.result == "done" else one.result
    if set(one.failed_checks) == {"questions"}:
        return "none failed, but a question is open"
    return checks(one.failed_checks) or "the finish was refused"


def checks(failed: list[str]) -> str:
    return ", and ".join(_FAILED_CHECKS.get(name, f"the {name} check failed") for name in dict.fromkeys(failed))


def outcome(one: HarnessRound | None) -> str:
    if not one or one.is_finished is None:
        return "not finished"
    if not one.is_finished:
        return checks(one.failed_checks)
    proof = "verified" if one.proof == "verified" else "passed --verify" if one.output else "unverified"
    if one.proof in ("check_changed", "no_change", "no_code"):
        proof = one.proof.replace("_", " ")
    if not one.result:
        return f"{proof}, not reviewed"
    review = f"overruled by {one.overruled_by} to" if one.overruled_by else "review"
    return f"{proof}, {review} {one.result} ({one.passed} of {one.criteria})"


def round_line(one: HarnessRound) -> str:
    scores = ", ".join(f"{name} {score}" for name, score in one.scores.items())
    scored = f"; score {one.score:g} ({scores})" if one.score is not None else ""
    return f"Round {one.number}, {one.task} at {one.commit[:7] if one.commit else 'no commit'}: {outcome(one)}{scored}"


@text_form
def run(found: HarnessRun) -> str:
    text = [f"Run {found.number} on {found.task} ({lines.clip(found.title, 80)}): {state(found)}."]
    if isinstance(found, HarnessDetail) and found.mode == "compare":
        return "\n".join([*text, *_table(found.trials), *_next(found)])
    if found.stop_detail:
        text.append(f"  {found.stop_detail}")
    text += [f"  {round_line(one)}; {duration(one.duration_ms)}, cost {money(one.cost_usd)}" for one in found.rounds]
    text += [f"  {step(one)}" for one in found.steps if one.result in RESULTS or one.unobservable or one.edited]
    return "\n".join([*text, f"Time: {duration(found.duration_ms)}. Cost: {cost(found)}.", *_next(found)])


def _next(found: HarnessRun) -> list[str]:
    text = []
    taken = next((one for one in found.rounds if one.number == found.taken), None)
    if taken and taken.is_finished:
        text.append(f"Round {taken.number} was taken.")
    elif taken:
        text.append(f"Round {taken.number} was taken, though it did not pass: {outcome(taken)}.")
    if found.rounds and not found.best:
        text.append(f"No round has passed, so none is offered. All are on {found.branch}.")
    elif found.best and found.best > (found.taken or 0):
        earlier = ", and not the last" if found.best != found.rounds[-1].number else ""
        task = next(one.task for one in found.rounds if one.number == found.best)
        of = f" of {task}, on top of the tasks before it," if task != found.task else ""
        text.append(
            f"The best{of} is round {found.best}{earlier}. `afterchat harness take {found.number}` merges it into your "
            f"branch; --round N takes another. All are on {found.branch}."
        )
    if found.stopped == "planned":
        text.append(f"`afterchat show {found.task}` shows it, and `afterchat harness run {found.task}` builds it.")
    elif found.stopped not in FINAL:
        how = _HOW_TO_RESUME.get(found.stopped, "")
        text.append(f"`afterchat harness resume {found.number}` continues the run{how}.")
    return text


def _table(trials: list[Trial]) -> list[str]:
    rows = [("Variant", "Run", "Stopped", "Rounds", "Final verdict", "Score", "Time", "Cost")]
    for one in trials:
        score = "-" if not one.final or one.final.score is None else f"{one.final.score:g}"
        its = (one.run.variant, str(one.run.number), one.run.stopped or "-", str(len(one.run.rounds)))
        verdict = "no round passed" if one.run.stopped and not one.run.best else outcome(one.final)
        rows.append((*its, verdict, score, duration(one.run.duration_ms), cost(one.run)))
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    table = ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]
    return [*table, "Each ran once, so a small difference may be chance. Time and cost are without the final review."]


@text_form
def check(found: RunCheck) -> str:
    if found.stop:
        return "The run was asked to stop."
    return f"{found.unreleased}." if found.unreleased else "The run may continue."


@text_form
def runs(result: HarnessRuns) -> str:
    text = [f"{one.number} {one.mode} {one.task} {lines.clip(one.title, 60)}: {state(one)}" for one in result.runs]
    text += [f"{run} cannot be shown, since event {event} is damaged." for run, event in result.damaged.items()]
    if result.has_more:
        text.append("There are earlier ones. Raise --limit.")
    return "\n".join(text) or "No harness run yet."
