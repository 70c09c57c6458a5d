"""Finds a workspace's unpushed work, and prints it as git objects. It changes no repository.

It runs inside the workspace, since git does what a repository's config says. So, like the helper, it may use only the
standard library of Python 3.8. For each repository it prints a line of JSON, and then as many objects as that line
says, as `git cat-file --batch` does.
"""

from __future__ import annotations

import hashlib
import json
import os
import shutil
import stat
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

_CACHES = ("node_modules", "__pycache__")
_OF_A_VENV = ("bin", "include", "lib", "lib64", "share", "pyvenv.cfg", ".gitignore")
# Deeper down in the home or in /tmp are the repositories that tools and test suites make.
_DEPTH_OUTSIDE = 2
_GIT = ("git", "-c", "core.fsmonitor=", "-c", "core.hooksPath=/dev/null", "-c", "core.splitIndex=false")
_PIECE = 1024 * 1024


class NotKept(Exception):
    pass


def _is_generated(path: Path) -> bool:
    """Whether an installer or a compiler would make it again."""
    if path.name in _CACHES or os.path.lexists(path / "CACHEDIR.TAG"):
        return True
    return path.name in _OF_A_VENV and os.path.lexists(path.with_name("pyvenv.cfg"))


def _is_checkout(folder: Path) -> bool:
    return (folder / ".git").is_file() or os.path.lexists(folder / ".git/objects")


def _is_bare(folder: Path) -> bool:
    return not _is_checkout(folder) and all(os.path.lexists(folder / name) for name in ("HEAD", "objects", "refs"))


def _commit(asked: dict[str, Any], tree: str, message: str, parent: str = "", date: int = 0) -> bytes:
    who = f"{asked['creator']} <{asked['creator']}@afterchat.invalid> {max(asked['date'], date)} +0000"
    lines = [f"tree {tree}", f"parent {parent}"] if parent else [f"tree {tree}"]
    return "\n".join([*lines, f"author {who}", f"committer {who}", "", message, ""]).encode()


class Repository:
    def __init__(self, top: Path, scratch: Path, collector: Collector) -> None:
        self.top, self.scratch, self.collector = top, scratch, collector
        self.env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        self.env.update(GIT_CEILING_DIRECTORIES=str(top.parent), GIT_NO_REPLACE_OBJECTS="1", LC_ALL="C")
        self.own = top / self.git("rev-parse", "--git-dir")
        self.common = top / self.git("rev-parse", "--git-common-dir")
        (scratch / "info").mkdir()
        (scratch / "info/alternates").write_bytes(os.fsencode(self.common / "objects") + b"\n")
        self.env.update(GIT_OBJECT_DIRECTORY=str(scratch), GIT_INDEX_FILE=str(scratch / "index"))
        self.head = self.try_git("rev-parse", "--verify", "--quiet", "HEAD")

    def git(self, *words: str, given: bytes = b"") -> str:
        done = subprocess.run([*_GIT, *words], cwd=self.top, env=self.env, input=given, capture_output=True)
        if done.returncode:
            raise NotKept(f"git {words[0]} failed: {done.stderr.decode(errors='replace')}")
        return os.fsdecode(done.stdout).rstrip("\n")

    def try_git(self, *words: str) -> str:
        """Run git, and return an empty string if it fails."""
        with suppress(NotKept):
            return self.git(*words)
        return ""

    def walk(self, *words: str, tips: Iterable[str], without: Iterable[str]) -> list[str]:
        given = "".join(f"{name}\n" for name in (*tips, *(f"^{one}" for one in without)))
        return [line for line in self.git("rev-list", "--stdin", *words, given=given.encode()).split("\n") if line]

    def refs(self, *prefixes: str) -> list[list[str]]:
        """Each ref's name, its object, and the commit that is meant."""
        listed = self.git("for-each-ref", "--format=%(refname) %(objectname) %(*objectname)", *prefixes)
        rows = (line.split(" ") for line in listed.split("\n") if line)
        return [[name, target, peeled or target] for name, target, peeled in rows]

    def pushed(self) -> list[str]:
        """The commits that are known to be elsewhere too."""
        found: list[str] = []
        for remote in self.git("remote").split():
            address = self.try_git("config", f"remote.{remote}.url")
            # A clone may have outlived the folder beside it that it was made from.
            if ":" in address or any(os.path.lexists(self.top / (address + end)) for end in ("", ".git")):
                found += [commit for _, _, commit in self.refs(f"refs/remotes/{remote}/")]
        with suppress(FileNotFoundError):
            found += (self.common / "shallow").read_text().split()
        return found

    def last_pushed(self) -> str:
        """The latest commit of the checkout that was pushed from here."""
        pushes = ("--walk-reflogs", "--remotes", "--grep-reflog=^update by push")
        pushed = set(self.try_git("log", *pushes, "--format=%H").split())
        history = self.try_git("rev-list", "--topo-order", "HEAD", "--").split() if pushed else []
        return next((commit for commit in history if commit in pushed), "")

    def cloned_tags(self) -> dict[str, str]:
        """The tags that came with a clone: packed, and not made here. Git does not note which a remote has."""
        if not self.try_git("config", "remote.origin.url"):
            return {}
        logged = self.try_git("log", "--walk-reflogs", "--all", "--format=%H %gs").split("\n")
        made = {line.split(" ")[0] for line in logged if line.split(" ")[1:2] not in (["clone:"], ["checkout:"])}
        packed = (row for row in self.refs("refs/tags/") if not (self.common / row[0]).exists())
        return {name: commit for name, _, commit in packed if commit not in made}

    def tips(self) -> dict[str, str]:
        cloned = self.cloned_tags()
        found = {}
        # A further worktree shares these with the main one.
        if self.own.resolve() == self.common.resolve():
            own = self.refs("refs/heads/", "refs/tags/", "refs/notes/")
            found = {name: target for name, target, _ in own if name not in cloned}
            stashes = self.try_git("log", "--walk-reflogs", "--format=%H", "refs/stash", "--").split()
            stashes += self.autostashes()
            found.update({f"refs/stashes/{number}": commit for number, commit in enumerate(stashes)})
        if self.head and self.head not in cloned.values():
            found["refs/work"] = self.head
        if not _is_bare(self.top):
            found.update(self.uncommitted())
        return found

    def autostashes(self) -> list[str]:
        """The changes that an unfinished rebase or merge has set aside. They are in no list of stashes."""
        files = (self.own / name for name in ("rebase-merge/autostash", "rebase-apply/autostash", "MERGE_AUTOSTASH"))
        return [file.read_text().strip() for file in files if file.is_file()]

    def uncommitted(self) -> dict[str, str]:
        with suppress(FileNotFoundError):
            shutil.copy2(self.own / "index", self.scratch / "index")
        self.clear_marks()
        staged = self.try_git("write-tree")  # There is none in the middle of a conflict.
        untracked = list(filter(self.is_work, self.paths("--others", "--exclude-standard")))
        changed = (self.top / path for path in (*untracked, *self.paths("--modified")))
        self.collector.require_room(sum(path.lstat().st_size for path in changed if os.path.lexists(path)))
        self.git("add", "--update")
        self.git("update-index", "--add", "--replace", "-z", "--stdin", given=b"".join(map(_with_nul, untracked)))
        tree = self.git("write-tree")
        empty = self.git("hash-object", "-t", "tree", "--stdin")
        before = self.git("rev-parse", f"{self.head}^{{tree}}") if self.head else empty
        found = {}
        if tree != before:
            found["refs/work"] = self.commit(tree, "Uncommitted work")
        if staged not in ("", before, tree) and self.has_only_staged(before, staged, tree):
            found["refs/staged"] = self.commit(staged, "Staged work")
        return found

    def clear_marks(self) -> None:
        """Clear the marks that hide a file's edits from git. A file that a sparse checkout left out keeps its own."""
        marked = [line[2:] for line in self.paths("-v") if line[0].islower() or line[0] == "S"]
        present = b"".join(_with_nul(path) for path in marked if os.path.lexists(self.top / path))
        if present:
            for option in ("--no-assume-unchanged", "--no-skip-worktree"):
                self.git("update-index", option, "-z", "--stdin", given=present)

    def has_only_staged(self, before: str, staged: str, tree: str) -> bool:
        """Whether a file was staged, and then changed again."""
        pairs = ((before, staged), (staged, tree))
        first, second = (self.git("diff-tree", "-r", "-z", "--name-only", *pair).split("\0") for pair in pairs)
        return any(set(first) & set(second))

    def paths(self, *which: str) -> list[str]:
        return [path for path in self.git("ls-files", "-z", *which).split("\0") if path]

    def is_work(self, path: str) -> bool:
        # One that ends in a slash is a repository, which is kept by itself.
        if path.endswith("/") or self.top / path in self.collector.credential_files:
            return False
        if any(_is_generated(self.top / part) for part in (Path(path), *Path(path).parents) if part.name):
            return False
        leftover = self.collector.asked["leftovers"].get(path)
        return not (leftover and leftover.split()[-1] == self.try_git("hash-object", "--", path))

    def commit(self, tree: str, message: str) -> str:
        date = int(self.git("rev-list", "--timestamp", "-1", self.head).split()[0]) if self.head else 0
        content = _commit(self.collector.asked, tree, message, self.head, date)
        return self.git("hash-object", "-t", "commit", "-w", "--stdin", given=content)

    def send(self, label: str) -> None:
        tips = self.tips()
        if not tips:
            return
        walked = self.walk("--boundary", tips=tips.values(), without=self.pushed())
        needs = sorted(line[1:] for line in walked if line.startswith("-"))
        unpushed = set(walked)
        peeled = {name: commit for name, _, commit in self.refs("refs/tags/")}
        tips = {name: target for name, target in tips.items() if peeled.get(name, target) in unpushed}
        if not tips:
            return
        # Parents come first. Only what `needs` have is left out, as a clone may lack the other branches.
        listed = self.walk("--objects", "--topo-order", "--reverse", tips=sorted(tips.values()), without=needs)
        names = "".join(f"{line.split(' ')[0]}\n" for line in listed).encode()
        sizes = self.git("cat-file", "--batch-check=%(objectsize)", given=names).split()
        self.collector.begin(label, tips, needs, list(map(int, sizes)))
        command = [*_GIT, "cat-file", "--batch", "--buffer"]
        subprocess.run(command, cwd=self.top, env=self.env, input=names, stderr=subprocess.DEVNULL, check=True)


def _with_nul(path: str) -> bytes:
    return os.fsencode(path) + b"\0"


class LooseFiles:
    """The files in no repository, as one commit. It is made here, since git may not be installed."""

    def __init__(self, top: Path, paths: list[Path], collector: Collector) -> None:
        self.top, self.paths, self.collector = top, paths, collector
        self.objects: dict[str, tuple[str, int, bytes | Path]] = {}

    def add(self, kind: str, content: bytes | Path) -> str:
        size = len(content) if isinstance(content, bytes) else content.stat().st_size
        digest = hashlib.sha1(f"{kind} {size}\0".encode())
        for piece in _pieces(content):
            digest.update(piece)
        self.objects[digest.hexdigest()] = kind, size, content
        return digest.hexdigest()

    def is_stored(self, path: Path) -> bool:
        if path.is_symlink() or not self.collector.asked["stored"]:
            return False
        digest = hashlib.sha256()
        for piece in _pieces(path):
            digest.update(piece)
        return digest.hexdigest() in self.collector.asked["stored"]

    def tree(self, folder: dict[str, Any]) -> str:
        entries = {}
        for name, one in folder.items():
            if isinstance(one, dict):
                mode, target = "40000", self.tree(one)
            elif one.is_symlink():
                mode, target = "120000", self.add("blob", os.readlink(os.fsencode(one)))  # noqa: PTH115
            else:
                mode = "100755" if one.stat().st_mode & stat.S_IXUSR else "100644"
                target = self.add("blob", one)
            place = os.fsencode(name + "/" if mode == "40000" else name)
            entries[place] = _with_nul(f"{mode} {name}") + bytes.fromhex(target)
        return self.add("tree", b"".join(entries[place] for place in sorted(entries)))

    def send(self) -> None:
        unstored = [path for path in self.paths if not self.is_stored(path)]
        if not unstored:
            return
        self.collector.require_room(sum(path.lstat().st_size for path in unstored))
        top: dict[str, Any] = {}
        for path in unstored:
            folder = top
            for name in path.relative_to(self.top).parts[:-1]:
                folder = folder.setdefault(name, {})
            folder[path.name] = path
        commit = self.add("commit", _commit(self.collector.asked, self.tree(top), "Files in no repository"))
        self.collector.begin("", {"refs/work": commit}, [], [size for _, size, _ in self.objects.values()])
        for name, (kind, size, content) in self.objects.items():
            sys.stdout.buffer.write(f"{name} {kind} {size}\n".encode())
            sys.stdout.buffer.writelines(_pieces(content))
            sys.stdout.buffer.write(b"\n")


def _pieces(content: bytes | Path) -> Iterator[bytes]:
    if isinstance(content, bytes):
        yield content
        return
    with content.open("rb") as file:
        yield from iter(lambda: file.read(_PIECE), b"")


class Collector:
    def __init__(self, asked: dict[str, Any]) -> None:
        self.asked, self.room = asked, asked["room"]
        self.top = Path.cwd()
        self.pushed = ""
        self.credential_files = {self.top / path for path in asked["credential_files"]}

    def say(self, **said: object) -> None:
        sys.stdout.buffer.write(json.dumps(said).encode() + b"\n")
        sys.stdout.buffer.flush()

    def require_room(self, size: int) -> None:
        if size > self.room:
            raise NotKept(f"it is too large, at {size / 1024**2:,.0f} MB")

    def begin(self, label: str, refs: dict[str, str], needs: list[str], sizes: list[int]) -> None:
        self.require_room(sum(sizes))
        self.room -= sum(sizes)
        self.say(folder=label, refs=refs, needs=needs, objects=len(sizes))

    def unlock(self, path: Path, bits: int) -> None:
        """Give back permissions that a command took away, but only in a workspace that has ended."""
        if self.asked["has_ended"] and not path.is_symlink() and path.stat().st_mode & bits != bits:
            with suppress(PermissionError):
                path.chmod(path.stat().st_mode | bits)

    def find(self, top: Path, *, is_outside: bool) -> tuple[list[Path], list[Path]]:
        """The repositories, and the files that are in none."""
        repositories, loose = [], []
        folders = [(top, False)]
        while folders:
            folder, is_within = folders.pop()
            self.unlock(folder, stat.S_IRUSR | stat.S_IXUSR)
            if _is_checkout(folder) or _is_bare(folder):
                repositories.append(folder)
                is_within = True
            is_too_deep = is_outside and not is_within and len(folder.relative_to(top).parts) >= _DEPTH_OUTSIDE
            if is_too_deep or _is_bare(folder):
                continue
            for path in sorted(folder.iterdir()):
                if path.name == ".git" or (is_outside and path.name.startswith(".")) or _is_generated(path):
                    continue
                if path.is_dir() and not path.is_symlink():
                    folders.append((path, is_within))
                elif path.is_symlink() or path.is_file():
                    self.unlock(path, stat.S_IRUSR)
                    if not (is_within or is_outside or path in self.credential_files):
                        loose.append(path)
        return sorted(repositories), loose

    def collect(self, top: Path, prefix: str) -> None:
        repositories, loose = self.find(top, is_outside=bool(prefix))
        for folder in repositories:
            label = str(Path(prefix, folder.relative_to(top)))
            try:
                with tempfile.TemporaryDirectory(prefix=".afterchat-") as scratch:
                    repository = Repository(folder, Path(scratch), self)
                    if label == ".":
                        self.pushed = repository.last_pushed()
                    repository.send(label)
            except (NotKept, OSError) as error:
                self.say(folder=label, problem=str(error))
        try:
            LooseFiles(top, loose, self).send()
        except NotKept as error:
            self.say(folder="", problem=str(error))


def main() -> None:
    collector = Collector(json.load(sys.stdin))
    for prefix, top in collector.asked["tops"].items():
        try:
            collector.collect(Path(top).resolve(), prefix)
        except (OSError, RecursionError) as error:
            collector.say(folder=prefix or ".", problem=getattr(error, "strerror", None) or "it is nested too deeply")
    collector.say(is_done=True, pushed=collector.pushed)


if __name__ == "__main__":
    main()
