"""What a pass in a workspace may rest on besides the work: a check that the run has changed, or ignored files."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from django.utils import timezone

from afterchat.content import check_files, git, ignored_files, masking
from afterchat.domain import limits
from afterchat.domain.caller import Caller
from afterchat.ops.records import deliveries
from afterchat.ops.workspaces import jobs, output
from afterchat.ops.workspaces.snapshot import Snapshot
from afterchat.schemas.runners import Asked
from afterchat.store.models import Run, Workspace
from afterchat.text import scripts

_LOOK_S = 20
_MOST_DEPTH = 6
_MOST_NAMED = 100
_READ = r"""while IFS= read -r -d '' name; do
  case $name in
    blob:*) printf '\0+'; git cat-file blob "${name#blob:}" 2>/dev/null | head -c 300000 | tr -d '\0' ;;
    *) [ -f "${name#file:}" ] || { printf '\0-'; continue; }
       printf '\0+'; head -c 300000 "./${name#file:}" | tr -d '\0' ;;
  esac
done"""
_IGNORED = r"""git status --porcelain --ignored=matching -unormal --no-renames -z 2>/dev/null |
  while IFS= read -r -d '' row; do case $row in '!! '*) printf '%s\0' "${row:3}" ;; esac; done |
  git check-ignore --verbose -z --stdin 2>/dev/null"""
_FILES = r"""while IFS= read -r -d '' entry; do
  find "./${entry%/}" -name node_modules -prune -o -name site-packages -prune -o -name .git -prune \
    -o -type f -mmin "-$MINUTES" -print0 2>/dev/null
done | head -c 1000000"""
_OLD_EXIT = re.compile(r"\[The check as it stood exits (\d+)\]\s*$")


class _Files:
    """Reads a workspace's files and blobs. What is asked for and not yet known is fetched with the next `fetch`."""

    def __init__(self, caller: Caller, workspace: Workspace, now: Snapshot) -> None:
        self.caller, self.workspace, self.top, self.changed = caller, workspace, now.top, now.evidence.changed
        self.known: dict[str, str | None] = {}
        self.wanted: set[str] = set()

    def run(self, script: str, given: Iterable[str] = (), **env: str) -> str:
        text = "".join(f"{one}\0" for one in given)
        asked = Asked(
            command=script, cwd=self.top, env=env, text=text, close_stdin=True, timeout_s=_LOOK_S, is_masked=False
        )
        failure = f"The check's files cannot be read in {self.workspace.ref}"
        with jobs.done(self.caller, self.workspace, "run", asked, failure, _LOOK_S + 5) as job:
            return b"".join(output.whole(job)).decode(errors="backslashreplace")

    def blob(self, blob: str) -> str | None:
        return None if blob == git.GONE else self._text(f"blob:{blob.rpartition(' ')[2]}")

    def before(self, path: str) -> str | None:
        return self.blob(self.changed[path])

    def after(self, path: str) -> str | None:
        return self._text(f"file:{path}")

    def _text(self, name: str) -> str | None:
        if name not in self.known:
            self.wanted.add(name)
        return self.known.get(name)

    def fetch(self) -> bool:
        """Returns whether anything was wanted."""
        names, self.wanted = sorted(self.wanted), set()
        parts = self.run(_READ, names).split("\0")[1:] if names else []
        self.known |= {
            name: part[1:] if part.startswith("+") else None for name, part in zip(names, parts, strict=False)
        }
        return bool(names)


def find(
    caller: Caller, workspace: Workspace, now: Snapshot, run: Run, command: str
) -> tuple[dict[str, Any], dict[str, str]]:
    """Give the fields of `Verification` that name the doubts, and the blobs that put the check back as it stood."""
    files = _Files(caller, workspace, now)
    if not now.evidence.changed:
        return {}, {}
    changed = files.changed = now.evidence.changed | _inherited(files, deliveries.unreviewed_checks(run.task))
    # Each script that is read may name further ones.
    for _ in range(_MOST_DEPTH):
        check = check_files.find([command.replace(now.top, ".")], changed, files.before, files.after)
        if not files.fetch():
            break
    found = {"check_changes": check.paths, "edited_tests": check.edited_tests, "ignored": _ignored(files, run)}
    secrets = jobs.secrets(workspace)
    named = {name: [masking.masked(path, secrets, tokens=True) for path in paths] for name, paths in found.items()}
    return named, {path: changed[path] for path in check.put_back or ()} if check.paths else {}


def _inherited(files: _Files, unreviewed: Mapping[str, tuple[str, str]]) -> dict[str, str]:
    """Pick the unreviewed changes of the check that these files have."""

    def those_here() -> dict[str, str]:
        return {path: was for path, (was, made) in unreviewed.items() if files.after(path) == files.blob(made)}

    those_here()
    files.fetch()
    return those_here()


def _ignored(files: _Files, run: Run) -> list[str]:
    if not (printed := files.run(_IGNORED)):
        return []
    sources = [path for path in files.changed if path.endswith(".gitignore")]
    for source in sources:
        files.before(source)
    files.fetch()
    rules = ignored_files.by_new_rules(printed, {source: files.before(source) or "" for source in sources})
    entries = [
        one for one, is_new in rules.items() if ignored_files.is_worth_a_look(Path(one).name, is_newly_ignored=is_new)
    ]
    minutes = str(int((timezone.now() - run.began_at).total_seconds() // 60) + 2)
    listed = files.run(_FILES, entries, MINUTES=minutes).split("\0")[:-1] if entries else []
    not_work = {*files.workspace.leftovers, *(one["file"] for one in files.workspace.bound if one["file"])}
    new = tuple(entry for entry, is_new in rules.items() if is_new)
    paths = {path.removeprefix("./") for path in listed} - not_work
    return sorted(path for path in paths if ignored_files.may_be_work(path, is_newly_ignored=path.startswith(new)))[
        :_MOST_NAMED
    ]


def script(command: str, put_back: Mapping[str, str]) -> tuple[str, dict[str, str]]:
    """Give the script that runs the verify command, and then the check as it stood, with its variables."""
    strict = scripts.strict(command, has_pipefail=True)
    rows = "".join(f"{blob if blob != git.GONE else '0 0'} {path}\n" for path, blob in put_back.items())
    if not put_back or rows.count("\n") != len(put_back) or len(rows.encode()) > limits.COMMAND_BYTES // 2:
        return strict, {}
    return Path(__file__).with_name("old_check.sh").read_text(), {"AFTERCHAT_CHECK": strict, "AFTERCHAT_PUT_BACK": rows}


def old_exit_code(last_lines: str) -> int | None:
    found = _OLD_EXIT.search(last_lines)
    return int(found[1]) if found else None
