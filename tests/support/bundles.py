"""Applying kept work as its reader would: by the command that came with it."""

import os
import re
import shlex
import subprocess

from tests.support.processes import FORKED_COMMAND, git


def commands_in(text):
    return re.findall(r"`(afterchat file download [^`]+)`", text)


def applied(command, folder, origin=None):
    """In a fresh clone, or with no origin in an empty repository."""
    git(folder.parent, *(["clone", "--no-local", origin] if origin else ["init"]), folder)
    script = f'afterchat() {{ {shlex.join(map(str, FORKED_COMMAND))} "$@"; }}; {command}'
    done = subprocess.run(["sh", "-c", script], cwd=folder, env=os.environ, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    git(folder, "fsck", "--strict")
    assert git(folder, "status", "--porcelain") == ""
    return folder


def files_of(folder):
    return {name: (folder / name).read_text() for name in git(folder, "ls-files", "-z").split("\0") if name}


def all_objects(folder):
    command = ["git", "cat-file", "--batch-all-objects", "--batch"]
    return subprocess.run(command, cwd=folder, capture_output=True, check=True).stdout


def bundles_of(actor):
    return actor.listed(type="file", tags="unpushed")
