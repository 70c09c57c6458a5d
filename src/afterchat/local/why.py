"""`why` in a checkout: its path counted from the top, and git's word on its lines."""

import re
from pathlib import Path
from typing import Any, cast

from afterchat.domain.commits import split_lines
from afterchat.domain.refs import OBJECT_ID
from afterchat.errors import Invalid
from afterchat.local import commit_log, commit_sync, files, git
from afterchat.local.context import Context
from afterchat.schemas.commits import SENT_MESSAGE_CHARS
from afterchat.schemas.why import LINE_COMMITS, Reasons, Why
from afterchat.warm.sides import in_callers_process

_GIT_S = 20
# The history of a line is an extra, and in a long one git may take minutes over it.
_HISTORY_S = 3
_EARLIER_COMMITS = 5
_BLAMED = re.compile(rf"^({OBJECT_ID}) ([0-9]+) [0-9]+ ([0-9]+)$", re.MULTILINE)


def call(context: Context, top: Path, arguments: dict[str, Any]) -> Reasons:
    if isinstance(given := arguments.get("path"), str) and given.isprintable():
        path = split_lines(given.strip())[0]
        arguments = arguments | {"path": _from_top(top, path) + given.strip().removeprefix(path)}
    args = Why.parse(arguments)
    notices = []
    if args.line:
        try:
            blamed, is_uncommitted = _blame(top, args.path, args.line, args.last_line or args.line)
        except git.Failed as error:
            if "has only" in str(error):
                raise Invalid(f"{args.path} has no line {args.line}. Give one that it has, or none.") from None
            blamed, is_uncommitted = [], False
            notices.append(f"Git cannot find that line's commits, so this is about the whole file: {error}")
        if is_uncommitted:
            notices.append("Not all of that is committed yet.")
        arguments = arguments | {"blamed": blamed, "was_blamed": True}
    result = cast(Reasons, context.send(context.caller, "why", arguments))
    if not (result.commits or result.line_commits or files.exists(top / args.path)):
        notices.append(f"Nothing is at {args.path} in this checkout. Check the path.")
    result.notices += notices
    return result


@in_callers_process
def _from_top(top: Path, given: str) -> str:
    """Read a path from the current folder, as git does. If nothing is there, it may count from the top."""
    full = files.resolved(given)
    is_from_here = given.startswith(("./", "../", "~")) or Path(given).is_absolute() or git.stamp_of(full)
    return full.relative_to(top).as_posix() if is_from_here and full.is_relative_to(top) else given


def _blame(top: Path, path: str, first: int, last: int) -> tuple[list[dict[str, Any]], bool]:
    """Read the commits that last changed these lines, and those before them. Also tell if a line has none."""
    # Changes of white space, and moves within the file, explain nothing.
    command = ("blame", "--incremental", "-w", "-M", f"-L{first},{last}", "--", path)
    # Git's messages are read above, so they must be in English.
    output = git.output(top, "-c", "core.quotePath=false", *command, timeout=_GIT_S, environment={"LC_ALL": "C"})
    stretches = _BLAMED.findall(output)
    commits = [commit for commit, _, _ in stretches if commit.strip("0")]
    is_uncommitted = len(commits) < len(stretches)
    if len(stretches) == 1 and commits:
        commit, line, count = stretches[0]
        commits += _earlier(top, commit, line, count, output.rpartition("\nfilename ")[2])
    logged = commit_log.read(top, list(dict.fromkeys(commits))[:LINE_COMMITS], SENT_MESSAGE_CHARS, _GIT_S)
    return [commit_sync.reported(one._replace(paths={}), is_shallow=False) for one in logged], is_uncommitted


def _earlier(top: Path, commit: str, line: str, count: str, path: str) -> list[str]:
    """List the commits that changed these lines before that one. `line` and `path` are as that commit has them."""
    options = ("-s", "--no-show-signature", "--format=%H", f"--max-count={_EARLIER_COMMITS + 1}")
    listed = git.run(top, "log", *options, f"-L{line},+{count}:{path}", commit, timeout=_HISTORY_S)
    return re.findall(rf"^{OBJECT_ID}$", listed or "", re.MULTILINE)
