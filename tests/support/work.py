"""A bound repository, and actors who call from inside a checkout as the local faces do."""

import os
import shlex
import sys
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from afterchat.domain.diffs import Diff, FileDiff
from afterchat.domain.evidence import Evidence
from afterchat.domain.landing import FileChange, Landing, Work
from afterchat.local import checkouts
from afterchat.local.calls import Calls
from afterchat.ops import gateway
from tests.support.cast import Actor
from tests.support.processes import git


class InCheckout(Actor):
    """Like `actor`, but with the folder's evidence."""

    def __init__(self, actor, folder, **options):
        self.caller, self.home, self.folder, self.options = actor.caller, actor.home, folder, options

    def call(self, operation, arguments):
        before = Path.cwd()
        os.chdir(self.folder)
        try:
            caller = replace(self.caller, checkout=checkouts.of(Path.cwd(), with_facts=True))
            return Calls(gateway, caller, **self.options).call(operation, arguments)
        finally:
            os.chdir(before)

    def started(self, title="A task", acceptance=None, **arguments):
        self.start_work(task=(ref := self.task(title, acceptance=acceptance)), **arguments)
        return ref

    def worked(self, title="A task", **arguments):
        """Start a task, and commit a file for it."""
        ref = self.started(title, **arguments)
        commit(self.folder, f"src/{ref.lower()}.py", f"The work of {ref}")
        return ref

    def checks(self):
        return {check.name: check.result for check in self.check_work().checks}


def finish_with_code(actor, task, path="a.py"):
    """Start and finish a task as if a file had been committed for it, with no repository. Gives the commit."""
    actor.start_work(task=task)
    head = actor.caller.checkout.facts.head
    work = Work(head, True, {path: FileChange("gone", f"100644 {head}")})
    found = Evidence(actor.get_contract(task=task).run_id, head, head, {}, changed={path: "gone"}, work=work)
    diff = Diff((FileDiff(path, "added", added=1, text=f"@@ -0,0 +1 @@\n+{path}"),))
    finisher = copy_of(actor, evidence=replace(found, landing=Landing("unmerged", "main"), diff=diff))
    finisher.finish_work(task=task, outcome="completed", summary="Done")
    return head


def copy_of(actor, **changes):
    other = Actor(actor.caller.actor, actor.home)
    other.caller = replace(actor.caller, **changes)
    return other


def write(folder, path, text="words"):
    (folder / path).parent.mkdir(parents=True, exist_ok=True)
    (folder / path).write_text(text)


def commit(folder, path, text="words"):
    write(folder, path, text)
    git(folder, "add", "--all")
    git(folder, "commit", "-m", f"Change {path}")
    return git(folder, "rev-parse", "HEAD")


def script(code):
    return shlex.join([sys.executable, "-c", code])


def let_time_pass(hours):
    """For the claims, which are all that goes by the clock."""
    from django.db.models import F

    from afterchat.store.models import Run

    times = ("started_at", "began_at", "checkpoint_at", "seen_at", "live_until")
    Run.objects.update(**{name: F(name) - timedelta(hours=hours) for name in times})
