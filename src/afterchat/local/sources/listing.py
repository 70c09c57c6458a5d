"""The names of a folder's own files, without its dependencies, tests and examples."""

import os
import re
from pathlib import Path, PurePosixPath

from afterchat.domain import limits
from afterchat.local import git
from afterchat.local.sources.disk import is_gone

_NOT_ITS_OWN = re.compile(
    r"[._]*(?:git|node_modules|bower_components|vendor(?:ed)?|(?:third|3rd)[-_]?party|externals?|deps|site-packages|"
    r"venv|pods|dist|build|target|tests?|e2e|evals?|snapshots?|mocks?|demos?|skills|obsidian|trash|"
    r"(?:.*[-_])?(?:fixtures?|examples?|samples?|templates?|test[-_]?data))_*",
    re.I,
)
# In these, a folder is named after a feature, which may be anything.
_OF_FEATURES = ("specs", "changes")


def files_in(folder: Path) -> list[PurePosixPath]:
    """List them by their paths from the folder. Those at its top count even if git ignores them."""
    names = _from_git(folder) if os.path.lexists(folder / ".git") else None
    if names is None:
        names = _from_disk(folder)
    with os.scandir(folder) as entries:
        names += [entry.name for entry in entries if not entry.is_dir()]
    folders = {name.rpartition("/")[0] for name in names}
    own = {one for one in folders if _is_own(one)}
    return [PurePosixPath(name) for name in sorted(set(names)) if name.rpartition("/")[0] in own]


def _is_own(folder: str) -> bool:
    parts = folder.split("/")
    pairs = zip(["", *parts], parts, strict=False)
    return not any(_NOT_ITS_OWN.fullmatch(part) and above not in _OF_FEATURES for above, part in pairs)


def _from_git(top: Path) -> list[str] | None:
    tracked = git.run(top, "ls-files", "-z")
    if tracked is None:
        return None
    new = git.run(top, "ls-files", "-z", "--others", "--exclude-standard", "--exclude=node_modules") or ""
    # A name that ends in a slash is another repository.
    names = [name for name in f"{tracked}\0{new}".split("\0") if name and not name.endswith("/")]
    # Git also lists a file whose removal is not committed.
    return [name for name in names if not is_gone(top / name)]


def _from_disk(top: Path) -> list[str]:
    names: list[str] = []
    entries = 0
    for folder, subfolders, files in os.walk(top):
        within = Path(folder).relative_to(top)
        names += [(within / name).as_posix() for name in files]
        entries += len(files) + len(subfolders)
        if entries > limits.IMPORT_FOLDER_ENTRIES:
            break
        is_too_deep = len(within.parts) >= limits.IMPORT_DEPTH
        subfolders[:] = [name for name in subfolders if not is_too_deep and _is_own((within / name).as_posix())]
    return names
