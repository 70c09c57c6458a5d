"""A repository with a queue of tasks, and a role that does for each what its script says."""

import os
import shlex
import subprocess
from contextlib import contextmanager

from tests.support.processes import FORKED_COMMAND, afterchat, git, repository
from tests.support.work import InCheckout, commit

# A script is named after its task and step, and may have its turn's number too. Each turn is logged.
ROLE = """\
cd_to=$PWD; cd "$(dirname "$0")"
export HERE=$PWD TASK=$AFTERCHAT_HARNESS_TASK STEP=$AFTERCHAT_HARNESS_STEP
echo "$TASK $STEP $1" >>turns
turn=$(grep -c "^$TASK $STEP " turns)
cat >"$TASK.$STEP.prompt"
for script in "$TASK.$STEP.$turn" "$TASK.$STEP" "$1.$STEP" "$STEP"; do
  [ ! -f "$script" ] || { cd "$cd_to"; exec sh "$HERE/$script"; }
done
exit 9
"""
WORK = "echo $TASK >$TASK.txt"
VERIFY = "test ! -e broken && test ! -e left -o ! -e right"


def costing(dollars):
    return f'echo \'{{"result": "Done", "total_cost_usd": {dollars}}}\''


def until(name):
    """A command that lasts until the file of that name is made beside the scripts."""
    return f'while [ ! -e "$HERE/{name}" ]; do sleep 0.05; done'


class Night:
    def __init__(self, owner, folder):
        self.owner, self.top, self.scripts = owner, repository(folder / "my shop"), folder / "roles"
        commit(self.top, "README")
        git(self.top, "config", "user.name", "Test")
        git(self.top, "config", "user.email", "test@example.com")
        self.here = InCheckout(owner, self.top)
        self.here.bind_project(key="SHOP")
        owner.update_project(key="SHOP", verify=VERIFY)
        self.scripts.mkdir()
        for name, text in {"role": ROLE, "build": WORK, "turns": ""}.items():
            (self.scripts / name).write_text(text)
        self.count = 0
        self.env = {"HOME": str(folder / "user")}
        self.usual = ("--builder", self.role(), "--review", "none", "--retry-wait", "0")

    def role(self, name="usual"):
        return shlex.join(["sh", str(self.scripts / "role"), name])

    def script(self, name, *turns, step="build"):
        """Say what a task's or a role's turns do. The last holds for all later ones."""
        for number, text in enumerate(turns[:-1], 1):
            (self.scripts / f"{name}.{step}.{number}").write_text(text)
        (self.scripts / f"{name}.{step}").write_text(turns[-1])

    def task(self, *turns, title=None, by=None, **fields):
        self.count += 1
        ref = (by or self.owner).task(title or f"Job {self.count}", **fields)
        if turns:
            self.script(ref, *turns)
        return ref

    def turns(self, step="build"):
        """Each turn's task and role."""
        rows = [line.split() for line in (self.scripts / "turns").read_text().splitlines()]
        return [(task, role) for task, its_step, role in rows if its_step == step]

    def built(self):
        return [task for task, _ in self.turns()]

    def prompt(self, task):
        return (self.scripts / f"{task}.build.prompt").read_text()

    def allow(self, name):
        (self.scripts / name).touch()

    def dispatch(self, *arguments, exits=0, cwd=None):
        return afterchat("dispatch", *self.usual, *arguments, cwd=cwd or self.top, env=self.env, exits=exits)

    @contextmanager
    def dispatching(self, *arguments, command=FORKED_COMMAND, cwd=None, **options):
        words = [*command, "dispatch", *self.usual, *map(str, arguments)]
        with (
            (self.scripts / "said").open("a") as said,
            subprocess.Popen(
                words, cwd=cwd or self.top, env=os.environ | self.env, stdout=said, stderr=said, **options
            ) as process,
        ):
            try:
                yield process
            except BaseException:
                print(self.said())
                raise
            finally:
                process.terminate()

    def said(self):
        return (self.scripts / "said").read_text()

    def account(self):
        [account] = self.here.history(summary=True).accounts
        return account

    def outcomes(self):
        return {one.task.ref: one.outcome for one in self.account().tasks}

    def why(self, ref):
        return next(one.why for one in self.account().tasks if one.task.ref == ref)

    def run_of(self, ref):
        runs = self.owner.list_harness_runs(task=ref).runs
        return runs[0] if runs else None

    def files(self, revision):
        return git(self.top, "ls-tree", "--name-only", revision).split()
