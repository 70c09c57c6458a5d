"""Histories for the index of commits."""

import subprocess

from afterchat.store.models import Commit
from tests.support.processes import git
from tests.support.work import write

START = 1_700_000_000


def committed(folder, message, path=None, text="words"):
    if path:
        write(folder, path, text)
    git(folder, "add", "--all")
    git(folder, "commit", "--allow-empty", "-m", message)
    return git(folder, "rev-parse", "HEAD")


def many(folder, messages, branch="main", start=START):
    """Add commits to a branch, a minute apart, without touching the worktree."""
    parent = git(folder, "for-each-ref", "--format=from %(objectname)", f"refs/heads/{branch}")
    stream = []
    for number, message in enumerate(messages):
        stream += [f"commit refs/heads/{branch}", f"committer Test <t@example.com> {start + 60 * number} +0000"]
        stream += [f"data {len(message.encode())}", message, parent if not number else ""]
    subprocess.run(["git", "-C", folder, "fast-import", "--quiet"], input="\n".join([*stream, ""]).encode(), check=True)


def cloned(source, folder, *options):
    git(source, "clone", *options, source, folder)
    return folder


def stored():
    return set(Commit.objects.values_list("subject", flat=True))


def titles(actor, query, **arguments):
    """The titles of the commits that a search finds."""
    return [one.title for one in actor.search(query=query, **arguments).commits]


def ranking(actor, query, **arguments):
    return [one.title for one in actor.search(query=query, **arguments).in_order()]
