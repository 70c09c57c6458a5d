"""A native workspace's TMPDIR and home, under short names. A Unix socket's whole path must fit in about 100 bytes.

Programs resolve TMPDIR, so it must really lie there. While it does, `tmp` in the workspace's folder is a link to it.
It comes back when the runner stops, since the system's temporary files may not outlast that.
"""

import os
import stat
import subprocess
from contextlib import suppress
from pathlib import Path

from afterchat.errors import Refused

# The first is on a disk, and outlasts a reboot.
_ROOTS = ("/var/tmp", "/tmp")


def _candidates(folder: Path) -> list[Path]:
    return [Path(root, f"ac-{folder.name[:12]}") for root in _ROOTS]


def _is_ours(short: Path) -> bool:
    """Anybody can make a folder or a link of that name."""
    with suppress(OSError):
        about = short.lstat()
        return stat.S_ISDIR(about.st_mode) and about.st_uid == os.geteuid()
    return False


def _serves_another(short: Path, folder: Path) -> bool:
    """A copy of a store, such as a restored backup, has workspaces of the same names."""
    home = short / "home"
    return home.is_symlink() and home.exists() and home.resolve() != (folder / "home").resolve()


def existing(folder: Path) -> Path | None:
    return next((one for one in _candidates(folder) if _is_ours(one) and not _serves_another(one, folder)), None)


def _made(folder: Path) -> Path | None:
    for short in _candidates(folder):
        with suppress(OSError):
            short.mkdir(mode=0o700)
            return short
    return None


def lend(folder: Path) -> tuple[Path, Path]:
    """Give the temporary folder and the home. They keep their long names where no short one can be made."""
    own = folder / "tmp"
    if not (short := existing(folder) or _made(folder)):
        _require_a_folder(own)
        return own, folder / "home"
    if own.is_dir() and not own.is_symlink():
        _move(own, short / "tmp")
    (short / "tmp").mkdir(exist_ok=True)
    for link, target in ((own, short / "tmp"), (short / "home", folder / "home")):
        link.unlink(missing_ok=True)
        link.symlink_to(target)
    return short / "tmp", short / "home"


def take_back(folder: Path) -> None:
    """Bring the temporary folder back. If that fails, it stays whole where it is."""
    own = folder / "tmp"
    if not (own.is_symlink() and (short := existing(folder))):
        return
    with suppress(OSError, Refused):
        (short / "tmp").mkdir(exist_ok=True)  # A command may have removed it.
        _move(short / "tmp", own)
        _run("rm", "-rf", "--", short)


def _require_a_folder(own: Path) -> None:
    if own.is_symlink():
        own.unlink()
    own.mkdir(exist_ok=True)


def _move(source: Path, target: Path) -> None:
    """Move a folder, also to another disk. Whenever this is killed, a whole one is under one of the two names."""
    arriving, leaving = target.with_name("tmp.new"), source.with_name("tmp.old")
    _run("rm", "-rf", "--", arriving, leaving)
    if source.stat().st_dev == target.parent.stat().st_dev:
        arriving = source
    elif not _run("cp", "-pPR", source, arriving):
        _run("rm", "-rf", "--", arriving)
        raise Refused(f"its temporary files could not be moved from {source} to {target}. Make room there")
    _run("rm", "-rf", "--", target)
    arriving.rename(target)
    if source.exists():
        source.rename(leaving)
        _run("rm", "-rf", "--", leaving)


def _run(*command: str | Path) -> bool:
    # A service may be started with hardly a PATH.
    env = {"PATH": os.environ.get("PATH", os.defpath) + os.pathsep + os.defpath}
    return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True).returncode == 0
