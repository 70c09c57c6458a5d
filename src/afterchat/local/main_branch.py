"""A checkout's main branch: its name, and where it stands here and at the remotes."""

from dataclasses import dataclass
from pathlib import Path

from afterchat.domain.repositories import USUAL_MAIN_BRANCHES
from afterchat.local import objects

_PLACES = ("refs/heads/", "refs/remotes/origin/", "refs/remotes/upstream/")
_DEFAULT = "refs/remotes/origin/HEAD"


@dataclass(frozen=True)
class Main:
    name: str
    # Each of its refs that exists, with that one's commit.
    refs: dict[str, str]

    @property
    def tips(self) -> tuple[str, ...]:
        return tuple(sorted(set(self.refs.values())))

    @property
    def local(self) -> str:
        return f"refs/heads/{self.name}"


def find(top: Path, named: str | None) -> Main:
    """Find the branch that the project names, or else the one that git points to. With none, there are no refs."""
    wanted = [place + name for name in ([named] if named else USUAL_MAIN_BRANCHES) for place in _PLACES]
    listed = objects.ask(top, "for-each-ref", "--format=%(refname) %(objectname) %(symref)", _DEFAULT, *wanted)
    rows = {row[0]: row[1:] for row in map(str.split, (listed or "").splitlines())}
    default = rows.get(_DEFAULT, [""])[-1].removeprefix("refs/remotes/origin/") if _DEFAULT in rows else ""
    there = [name for name in USUAL_MAIN_BRANCHES if any(place + name in rows for place in _PLACES)]
    # A clone of a folder takes for its default whichever branch was checked out there.
    name = named or (default if default in there else next(iter(there), ""))
    if not name and default:
        return find(top, default)
    return Main(name, {place + name: rows[place + name][0] for place in _PLACES if place + name in rows})


def newest(top: Path, main: Main) -> list[str]:
    """Give its commits, without one that another has gone on from."""
    if len(main.tips) < 2:
        return list(main.tips)
    return (objects.ask(top, "merge-base", "--independent", *main.tips) or "").split()


def has_known(top: Path, main: Main, commit: str) -> bool:
    """Whether it has this commit, or had it before it was reset. A clone that is only behind never has."""
    if not objects.existing(top, [commit]):
        return False
    earlier = (objects.ask(top, "rev-list", "--walk-reflogs", *main.refs, "--") or "").split()
    revisions = [commit, *(f"^{one}" for one in {*main.tips, *earlier})]
    return objects.ask(top, "rev-list", "--max-count=1", "--stdin", lines=revisions) == ""
