"""The server that a repository names as its team's.

Anyone may have committed that file. So the address is only ever shown: nothing connects to it, or sends it a token.
"""

from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from afterchat import config
from afterchat.domain import refs
from afterchat.errors import Invalid, Refused
from afterchat.local import git
from afterchat.warm.sides import in_callers_process

FILE = ".afterchat.toml"
_DECLINED = "afterchat.declinedServer"
_MOST_BYTES = 10_000
_MOST_URL_CHARS = 120
_TEXT = """\
# This project's tasks and notes are on an Afterchat server. Run `afterchat init` to see how to join.
# Afterchat only shows this address. It connects to it once you set AFTERCHAT_URL yourself.
server = "{url}"
project = "{project}"
"""


class Team(NamedTuple):
    url: str
    project: str

    def problem(self) -> str:
        used = f"the server `{config.server_url()}`" if config.server_url() else "a store on this machine"
        return f"{FILE} says that this repository's team keeps its tasks and notes on `{self.url}`, and this is {used}"

    def advice(self) -> str:
        join = f"afterchat init {self.project}".strip()
        return (
            "Nothing was sent there. A person who trusts that address can set AFTERCHAT_URL to it, and AFTERCHAT_TOKEN "
            f"to a token from that server, and run `{join}`. `afterchat init --ignore-server` stays with this one."
        )

    def notice(self) -> str:
        return f"{self.problem()}. {self.advice()}"


def named(top: Path) -> Team | None:
    file = top / FILE
    with suppress(OSError, ValueError, KeyError, Invalid, RecursionError):
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return None
        # Not at the top, since few repositories have the file.
        import tomllib

        values = tomllib.loads(file.read_text(encoding="utf-8-sig"))
        # Both reach a model, so neither may be free text.
        url = config.origin(str(values["server"]), FILE)
        project = str(values.get("project", ""))
        if len(url) <= _MOST_URL_CHARS:
            return Team(url, project if refs.is_key(project) else "")
    return None


@in_callers_process
def unused(folder: Path) -> Team | None:
    """Give the team's server, if this command uses another store and the person has not chosen that."""
    top = git.top_of(folder)
    team = named(top)
    # On the server's own machine, the local store is the team's.
    if not team or team.url == (config.server_url() or config.served_at()):
        return None
    return None if git.run(top, "config", "--local", _DECLINED) == team.url else team


def decline(top: Path, team: Team) -> None:
    """Remember that this clone stays with another store. Git's config is never cloned."""
    if git.run(top, "config", "--local", _DECLINED, team.url) is None:
        raise Refused("git could not write this repository's config. Make .git/config writable, and run this again.")


def write(top: Path, team: Team) -> None:
    try:
        with (top / FILE).open("x", encoding="utf-8", newline="\n") as file:
            file.write(_TEXT.format(url=team.url, project=team.project))
    except OSError as error:
        raise Refused(f"{top / FILE} cannot be written: {error.strerror}. Fix that, and run this again.") from None
