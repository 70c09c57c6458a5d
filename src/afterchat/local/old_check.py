"""A copy of the checkout in which the check is as it stood at the run's start. The checkout itself is never touched."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from afterchat.content import check_files
from afterchat.content.git import GONE
from afterchat.local import git, ignored, objects

# These would bring the new tests along, in compiled form.
_NOT_SHARED = ("__pycache__", ".pytest_cache")


def changes(top: Path, commands: Sequence[str], changed: Mapping[str, str]) -> check_files.CheckChanges:
    old = objects.texts(top, changed.values())

    def before(path: str) -> str | None:
        return None if changed[path] == GONE else old.get(changed[path], b"").decode(errors="replace")

    def after(path: str) -> str | None:
        if not os.path.isfile(top / path):  # noqa: PTH113  It never raises.
            return None
        return (objects.text_on_disk((top / path).resolve()) or b"").decode(errors="replace")

    return check_files.find([moved(command, top, Path()) for command in commands], changed, before, after)


def moved(command: str, top: Path, to: Path) -> str:
    """Point a command that names the checkout by its whole path at another folder."""
    return re.sub(rf"{re.escape(str(top))}(?![\w.-])", lambda _: str(to), command)


@contextmanager
def copy(top: Path, put_back: Mapping[str, str]) -> Iterator[Path]:
    """Give a folder with the checkout's files, and these blobs in their place. It raises OSError or git.Failed."""
    with tempfile.TemporaryDirectory(prefix="afterchat-check-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch, top.name).resolve()
        _clone(top, folder)
        for name in _listed(top, "--cached", "--others", "--exclude-standard") - put_back.keys():
            _copy(top / name, folder / name)
        for name, blob in put_back.items():
            if blob != GONE:
                _restore(top, blob, folder / name)
        # What is installed and built is too large to copy, and the check needs it.
        for name in ignored.entries(top):
            if Path(name).name not in _NOT_SHARED and not os.path.lexists(folder / name):
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).symlink_to(top / name, target_is_directory=name.endswith("/"))
        yield folder


def _clone(top: Path, folder: Path) -> None:
    """Make a repository with the same head, for a check that asks git."""
    git.output(folder.parent, "init", "--quiet", "--template=", str(folder))
    shared = (top / git.output(top, "rev-parse", "--git-common-dir")).resolve()
    (folder / ".git/objects/info").mkdir(exist_ok=True)
    (folder / ".git/objects/info/alternates").write_bytes(os.fsencode(shared / "objects") + b"\n")
    if (shared / "shallow").exists():
        shutil.copy(shared / "shallow", folder / ".git")
    if head := git.run(top, "rev-parse", "--verify", "--quiet", "HEAD"):
        git.output(folder, "update-ref", "HEAD", head)
        git.output(folder, "read-tree", head)


def _listed(top: Path, *which: str) -> set[str]:
    return set(git.output(top, "ls-files", "-z", *which).split("\0")) - {""}


def _copy(source: Path, target: Path) -> None:
    if not os.path.lexists(source):
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    if source.is_dir() and not source.is_symlink():  # A submodule.
        target.symlink_to(source, target_is_directory=True)
    else:
        shutil.copy2(source, target, follow_symlinks=False)


def _restore(top: Path, blob: str, file: Path) -> None:
    mode, name = blob.split()[:2]
    content = git.raw_output(top, "cat-file", "blob", name)
    file.parent.mkdir(parents=True, exist_ok=True)
    if mode == "120000":
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(int(mode[-3:], 8))
