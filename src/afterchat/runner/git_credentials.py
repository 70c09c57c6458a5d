"""The variables that make git use a credential for its host, and for no other.

The settings go into the variable that `git -c` itself uses. Git reads it last, hands it on to submodules, and
keeps it apart from GIT_CONFIG_COUNT, which the user or a command may set. They name the secret's variable only.
"""

from collections.abc import Mapping

from afterchat.domain import git_hosts
from afterchat.schemas.runners import Binding

SETTINGS = "GIT_CONFIG_PARAMETERS"
# GitHub's app tokens need this name, and most hosts take any.
_USUAL_USER = "x-access-token"


def variables(bindings: list[Binding], inherited: Mapping[str, str], *, has_users_keys: bool) -> dict[str, str]:
    """Give the variables to add to the inherited ones."""
    has_ssh_keys = has_users_keys or any(one.path.startswith("~/.ssh/") for one in bindings)
    found = {}
    settings = []
    for number, binding in enumerate((one for one in bindings if one.git), 1):
        name = f"AFTERCHAT_GIT_SECRET_{number}"
        found[name] = bytes.fromhex(binding.hex).decode()
        settings += _to_log_in(binding, name)
        if not has_ssh_keys:
            settings += _in_place_of_ssh(binding.git)
    if settings:
        found[SETTINGS] = " ".join([inherited.get(SETTINGS, ""), *map(_quoted, settings)]).strip()
    return found


def _to_log_in(binding: Binding, variable: str) -> list[str]:
    # Without a name of its own, one in the repository's address counts. printf is built in, so it has no argv.
    user = f'echo "username={binding.git_user}"; ' if binding.git_user else ""
    helper = f'!f() {{ test "$1" = get || return 0; {user}printf "password=%s\\n" "${variable}"; }}; f'
    settings = []
    for origin in git_hosts.origins(binding.git):
        section = f"credential.{origin}"
        # The empty one drops the user's own helpers for this host, which would answer first, and store the secret.
        settings += [f"{section}.helper=", f"{section}.helper={helper}", f"{section}.username={_USUAL_USER}"]
        if git_hosts.is_loopback(git_hosts.authority(binding.git)):
            # A proxy's loopback is another machine's, and over plain HTTP the proxy would read the secret.
            settings.append(f"http.{origin}.proxy=")
    return settings


def _in_place_of_ssh(stored: str) -> list[str]:
    """With no key, an ssh address could only fail, and origins and submodules often have one."""
    host = git_hosts.authority(stored)
    if ":" in host:
        return []
    return [f"url.{git_hosts.origins(stored)[0]}/.insteadOf={ssh}" for ssh in (f"git@{host}:", f"ssh://git@{host}/")]


def _quoted(setting: str) -> str:
    return "'" + setting.replace("'", r"'\''") + "'"
