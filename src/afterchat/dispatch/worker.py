"""One job: taking a task, and running the harness on it until it stops. It is a process of its own.

A job outlives a dispatcher that is killed, so no turn is lost by that. The next dispatcher finds it by its lock.

A job takes the task's lock in the clone, and then calls `dispatch_task`. That is refused if the task's last run has
changed since the queue was read. So a run that is not stopped, and whose lock is free, was killed.
"""

from pathlib import Path

from pydantic import BaseModel

from afterchat.errors import Conflict
from afterchat.harness import loop
from afterchat.harness.options import Options, Shift
from afterchat.harness.run import Desk
from afterchat.render import harness as in_words
from afterchat.system import liveness

# A dispatcher holds the lock for a moment when it looks whether a job is there.
_LOCK_PATIENCE_S = 2
# The exit status of a job whose task has been taken or changed meanwhile. The queue says what to do with it now.
OUT_OF_DATE = 75


class Job(BaseModel):
    task: str
    # Of the run to begin, or to go on with.
    key: str
    # What the task's last run had come to when this was planned. If it has gone on since, the job is out of date.
    last_event: int
    options: Options
    shift: Shift


def work(desk: Desk, file: Path) -> int:
    """Do the job that this file describes, and give the exit status."""
    job = Job.model_validate_json(file.read_bytes())
    with loop.task_lock(desk, job.task, _LOCK_PATIENCE_S):
        try:
            record = loop.begin(desk, job.options, job.task, job.key, night=job.shift.night, last_event=job.last_event)
        except Conflict as error:
            desk.say(str(error))
            return OUT_OF_DATE
        file.with_suffix(".process").write_text(liveness.this_process())
        # Only now, since a job that is out of date must not change the options of a run that goes on.
        loop.save(desk, job.key, job.options)
        record = loop.execute_locked(desk, record, job.shift)
    desk.say(f"{job.task}: run {record.number} {in_words.state(record)}.")
    return 0
