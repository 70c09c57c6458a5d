"""A repository's issues, fetched with the caller's own `gh`, which has their sign-in."""

import json
import os
import re
import shutil
import subprocess
from datetime import UTC, datetime
from typing import Any

from afterchat.content import leaks
from afterchat.domain import limits
from afterchat.domain.vocabulary import quoted
from afterchat.errors import Invalid, Refused
from afterchat.formats import github
from afterchat.formats.assembly import too_many
from afterchat.formats.backlog import Backlog
from afterchat.formats.options import Options

_FIELDS = "number title body state labels milestone author assignees comments createdAt updatedAt closedAt url"
# An older gh or GitHub Enterprise Server refuses some of these.
_NEWER_FIELDS = ("stateReason", "issueType", "parent", "blockedBy")
_REPOSITORY = re.compile(r"(?:https?://)?(?:\w[\w.:-]*/)?\w[\w.-]*/[\w.-]+/?")
# `gh issue list` gives no more of an issue's comments. `gh issue view` gives all.
_LISTED_COMMENTS = 100
_SIGNED_OUT = 4
# With these, gh would colour its JSON.
_FOR_A_TERMINAL = ("GH_FORCE_TTY", "CLICOLOR_FORCE")


class _Failed(Refused):
    pass


def read(repository: str | None) -> Backlog:
    if repository and not _REPOSITORY.fullmatch(repository):
        raise Invalid(f"{quoted(repository)} names no repository. Give it as OWNER/REPO, or HOST/OWNER/REPO.")
    began = datetime.now(UTC)
    # By its own name and host, since a repository that was renamed still answers to the old one.
    about = _gh("repo", "view", *([repository] if repository else []), "--json", "url")
    address = str(about["url"])
    issues = _issues(address)
    if len(issues) > limits.IMPORT_RECORDS:
        raise too_many()
    for issue in issues:
        if len(issue.get("comments") or ()) >= _LISTED_COMMENTS:
            whole = _gh("issue", "view", str(issue["number"]), "--repo", address, "--json", "comments")
            issue["comments"] = whole["comments"]
    backlog = github.read(((0, issue) for issue in issues), Options(), has_all_comments=True)
    backlog.saved_at = began
    backlog.notices.insert(0, f"The issues are those of {address}")
    return backlog


def _issues(address: str) -> list[dict[str, Any]]:
    listing = ["issue", "list", "--repo", address, "--state", "all", "--limit", str(limits.IMPORT_RECORDS + 1)]
    newer = list(_NEWER_FIELDS)
    while True:
        try:
            return list(_gh(*listing, "--json", ",".join([*_FIELDS.split(), *newer])))
        except _Failed as error:
            refused = re.findall(r"""(?:Unknown JSON field: "|Field ')(\w+)""", str(error))
            if set(refused).isdisjoint(newer):
                raise
            newer = [name for name in newer if name not in refused]


def _gh(*arguments: str) -> Any:
    if not (program := shutil.which("gh")):
        raise Refused(
            "This needs GitHub's command `gh`, which is not on the PATH. Install it from https://cli.github.com and "
            "run `gh auth login`. To import a file or folder named github, write ./github."
        )
    environment = {name: value for name, value in os.environ.items() if name not in _FOR_A_TERMINAL}
    try:
        done = subprocess.run(
            [program, *arguments], env=environment, stdin=subprocess.DEVNULL, capture_output=True, check=False
        )
    except OSError as error:
        raise Refused(f"{program} cannot be run: {error.strerror}. Install `gh` again.") from None
    if done.returncode:
        raise _explained(done.returncode, leaks.hidden(done.stderr.decode(errors="replace")))
    try:
        return json.loads(done.stdout)
    except ValueError:
        raise Refused(f"{program} did not answer with JSON. Check that it is GitHub's `gh`.") from None


def _explained(exit_code: int, printed: str) -> Refused:
    said = " ".join(printed.split())[:500]
    if "no git remotes" in said or "none of the git remotes" in said or "not a git repository" in said:
        return Refused(
            "This folder has no remote on GitHub. Name the repository: `afterchat import github OWNER/REPO`."
        )
    if exit_code == _SIGNED_OUT or "HTTP 401" in said:
        return Refused("`gh` is not signed in to GitHub. Run `gh auth login`, and import again.")
    return _Failed(f"Nothing was imported, because `gh` failed: {said or f'exit code {exit_code}'}")
