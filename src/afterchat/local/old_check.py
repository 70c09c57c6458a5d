"""A copy of the checkout in which the check is as it stood at the run's start. The checkout itself is never touched."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import accumulate
from pathlib import Path

from afterchat.content import check_files, ignored_files
from afterchat.content.git import GONE
from afterchat.domain.refs import OBJECT_ID
from afterchat.local import git, ignored, objects

# These would bring the new tests along, in compiled form.
_NOT_SHARED = ("__pycache__", ".pytest_cache")
_MOST_COPIED_BYTES = 100 * 1024**2
_BLOCK_BYTES = 4096
_BLOB = re.compile(f"(100644|100755|120000) ({OBJECT_ID})")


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
                _restore(top, blob, folder, folder / name)
        for name in ignored.entries(top):
            if Path(name).name not in _NOT_SHARED and not os.path.lexists(folder / name):
                _share(top / name, folder / name)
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


def _share(source: Path, target: Path) -> None:
    """Bring along what git ignores. What is installed is linked, and the rest copied, or left out if it is large.

    A build folder is never linked: the old check's output would pass for current in the checkout.
    """
    target.parent.mkdir(parents=True, exist_ok=True)
    if ignored_files.is_installed(source.name) or os.path.lexists(source / "pyvenv.cfg"):
        target.symlink_to(source, target_is_directory=source.is_dir())
    elif source.is_symlink() or (source.is_file() and source.stat().st_size <= _MOST_COPIED_BYTES):
        shutil.copy2(source, target, follow_symlinks=False)
    elif source.is_dir() and _is_small(source):
        shutil.copytree(source, target, symlinks=True)


def _is_small(folder: Path) -> bool:
    sizes = (
        max(Path(inner, name).lstat().st_size, _BLOCK_BYTES) for inner, _, names in os.walk(folder) for name in names
    )
    return all(total <= _MOST_COPIED_BYTES for total in accumulate(sizes))


def _restore(top: Path, blob: str, folder: Path, file: Path) -> None:
    # The path and the blob are from the store, where another machine may have put them.
    if (
        not (found := _BLOB.fullmatch(blob))
        or not file.resolve().is_relative_to(folder)
        or ".git" in file.parts[len(folder.parts) :]
    ):
        raise OSError(f"{file.name} is not a file of the repository")
    mode, name = found.groups()
    content = git.raw_output(top, "cat-file", "blob", name)
    file.parent.mkdir(parents=True, exist_ok=True)
    if mode == "120000":
        file.symlink_to(os.fsdecode(content))
    else:
        file.write_bytes(content)
        file.chmod(int(mode[-3:], 8))
