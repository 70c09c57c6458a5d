"""Workspaces and their commands, runners and credentials."""

import shlex
from urllib.parse import urlsplit

from afterchat.content.addresses import is_loopback
from afterchat.domain.limits import in_words
from afterchat.domain.times import age
from afterchat.messages import Op, PerFace, worded
from afterchat.render import lines
from afterchat.render.forms import text_form
from afterchat.schemas.credentials import BoundCredential, CredentialOut, Rotated
from afterchat.schemas.workspace_settings import WorkspaceSettings
from afterchat.schemas.workspaces import (
    NO_SANDBOX,
    CommandOut,
    HeldCommands,
    Invitation,
    RunnerOut,
    WorkspaceOut,
    Written,
)
from afterchat.text.plurals import counted

_LIVE = ("starting", "ready")
_MOST_KEPT = 8
_EXECUTOR_NOTES = {
    "sandbox": "The system is the host's, read-only and without root, so install into the home or a venv.",
    "container": "You are root, and can install packages; only /workspace and the home outlast a restart.",
    "native": f"There is {NO_SANDBOX}. Within a command, write $WORKSPACE for /workspace.",
}


def _executor(name: str) -> str:
    return f"native ({NO_SANDBOX})" if name == "native" else name


def _binding(one: BoundCredential) -> str:
    if one.git:
        return f"git's login at {one.git}" + (f" as {one.git_user}" if one.git_user else "")
    return f"in ${one.env}" if one.env else f"in the file {one.file}"


def _how_to_use(one: BoundCredential) -> str:
    if one.git:
        return f"The credential {one.name} is {_binding(one)}: plain git clone, fetch and push work there."
    return f"{one.name} is {_binding(one)}; output shows it as ***."


def workspace_line(found: WorkspaceOut) -> str:
    how = found.image or ("native (no sandbox)" if found.executor == "native" else found.executor)
    where = f"{found.runner_name} ({found.runner}{'' if found.is_online else ', which is offline'})"
    folder = f" in {lines.clip(found.directory, 200)}" if found.directory else ""
    about = [f"{found.project}, by {found.creator}", f"{how} on {where}{folder}"]
    if found.state in _LIVE:
        until = f"until {lines.when(found.expires_at)}"
        about += [until] if found.network else ["no network", until]
    if found.files_remain:
        about.append("its files remain, as its work is not all kept")
    return f"{found.ref} [{found.state}] {'; '.join(about)}"


@text_form
def workspace(found: WorkspaceOut) -> str:
    return in_full(found, with_finish=not found.commands)


def in_full(found: WorkspaceOut, *, with_finish: bool) -> str:
    text = [workspace_line(found)]
    if found.state in _LIVE:
        text.append(f"Commands start in {found.folder or '/workspace'}. {_EXECUTOR_NOTES[found.executor]}")
        if found.is_remote and found.executor == "native":
            text.append("The home and the tools are the user's own.")
        text += map(_how_to_use, found.credentials)
        if any(one.file and one.file[0] != "~" for one in found.credentials):
            text.append("Git ignores a credential's file. Never copy it, or add it by force.")
    folder = f"opened in the user's folder {found.directory}"
    if found.directory and found.state in _LIVE:
        text.append(f"The workspace is {folder}. Changes there are real, and stay when it ends.")
    elif found.directory:
        text.append(f"The workspace was {folder}. The folder is kept.")
    if found.state in _LIVE and with_finish:
        how = PerFace(f"workspace={found.ref}", cli=f"--workspace {found.ref}")
        text.append(f"If a task's work is done here, pass {how} to {Op('finish_work')}.")
        text.append(f"A person can open a dev server that runs here: in the web app, at /r/{found.ref}?port=PORT.")
    text += [f"{one.ref} [{state(one)}] {lines.clip(one.command, 200)}" for one in found.commands]
    text += found.kept[:_MOST_KEPT]
    if len(found.kept) > _MOST_KEPT:
        text.append(f"And {len(found.kept) - _MOST_KEPT} more: list the files with the tag unpushed.")
    if found.files_remain:
        text.append(found.files_remain)
    return "\n".join([*text, *(lines.clip(notice, 300) for notice in found.notices)])


def state(found: CommandOut) -> str:
    took = f"{found.duration_ms / 1000:.1f} s"
    if found.state == "exited":
        return f"exit {found.exit_code} in {took}"
    return f"timed out, and was killed after {took}" if found.state == "timed_out" else found.state


@text_form
def command(found: CommandOut) -> str:
    text = [f"{found.ref} [{state(found)}]"]
    if found.state == "held":
        approve = f"run `afterchat workspace approve {found.ref}` (or deny), and follow it"
        how = PerFace(f"ask your user to {approve} with exec_control", cli=approve)
        text.append(f"The command has not run, because {found.detail}. It waits for a person: {how}.")
    elif found.detail:
        text[0] += f" {worded(found.detail)}"
    if found.output:
        text.append(found.output.removesuffix("\n"))
    elif not found.size and found.state == "exited":
        text.append("It printed nothing.")
    if found.omitted:
        start, end = found.omitted
        how = PerFace(f"exec_control with offset={start}", cli=_follow(found.ref, start))
        text += [f"[{end - start:,} bytes are left out. {how} reads on from here.]", found.tail.removesuffix("\n")]
    offset = found.next_offset
    how = PerFace(f"exec_control: ref={found.ref}, offset={offset}", cli=_follow(found.ref, offset))
    left = found.size - offset
    if found.output and left > 0:
        text.append(f"[{left:,} more bytes. Continue with {how}.]")
    elif found.state in ("queued", "running"):
        more = "The command takes input, and" if found.takes_input else "The command"
        text.append(f"[{more} is still running. Follow it with {how}]")
    return "\n".join([*text, *map(worded, found.notices)])


def _follow(ref: str, offset: int) -> str:
    return str(Op("exec_control", ref=ref, offset=offset))


@text_form
def held(result: HeldCommands) -> str:
    rows = []
    for one in result.commands:
        rows.append(f"{one.ref} by {one.actor}, {age(one.created_at)}, on {one.runner} in {one.cwd}; {one.detail}:")
        rows += [f"  with {name}={shlex.quote(value)}" for name, value in one.env.items()]
        for mark, text in (("$", one.command), ("input:", one.stdin)):
            if text:
                rows.append(f"  {mark} " + text.replace("\n", "\n    "))
    return "\n".join(rows) or "No command waits for approval."


@text_form
def written(result: Written) -> str:
    return "\n".join([*result.notices, _what_was_written(result)])


def _what_was_written(result: Written) -> str:
    if result.lines is None:
        return f"{result.ref} {'replaced' if result.replaced else 'written'} ({in_words(result.size)})"
    if not result.replaced:
        return f"{result.ref} is unchanged: the new text is the same as the old. An edit keeps the file's line ends."
    about = ", ".join(filter(None, [in_words(result.size), result.encoding]))
    text = [f"{result.ref} edited ({about})"]
    expected = None
    for number, line in result.lines:
        if expected and number > expected:
            text.append(f"[lines {expected} to {number - 1} are left out]")
        text.append(f"{number}| {line}")
        expected = number + 1
    return "\n".join(text)


@text_form
def runner(found: RunnerOut) -> str:
    if found.revoked:
        line = f"{found.ref} [revoked] {found.name}. It cleans up and stops when it next calls the server."
        if found.files_remain:
            line += f" Any unpushed work of {', '.join(found.files_remain[:50])} stays on that machine."
        return line
    if not found.seen_at:
        return f"{found.ref} [{'never seen' if found.is_enrolled else 'not enrolled yet'}] {found.name}"
    seen = "online" if found.online else f"offline, last seen {age(found.seen_at)}"
    about = lines.clip(f"{found.os} {found.architecture}, Afterchat {found.version}", 100)
    executors = ", ".join(map(_executor, found.executors)) or "no executor"
    text = [f"{found.ref} [{seen}] {found.name} ({about}): {executors}"]
    text += [f"not {name}: {lines.clip(why, 500)}" for name, why in found.unavailable.items()]
    if found.person:
        text.append(f"{found.person}'s machine, for {', '.join(found.allowed) or 'no agent yet'}")
        text.append(f"roots, for directory: {lines.listed(found.roots, 1000) or 'none'}")
    return "\n  ".join(text)


@text_form
def invitation(result: Invitation) -> str:
    replacing = reach = ""
    if result.replaces:
        replacing = f"\nThe machine that is {result.name} now is revoked, with its workspaces, once the token is used."
    if is_loopback(urlsplit(result.url or "").hostname):
        reach = "\nFrom another machine, --url must be an address of this server that it can reach."
    return f"""{result.ref} {result.name} can be enrolled once, within ten minutes. On that machine, run:
  afterchat runner start --url {result.url or "URL"} --token {result.token}{reach}
Add --root FOLDER to let workspaces open in your own folders there. Then allow an agent:
  afterchat agent grant NAME --exec --runner {result.name}
It asks whether to offer native commands; a script passes --executor native.
Those have no sandbox: they have the full rights of the account that starts the runner, on all its \
files, and --root does not confine them. Whoever controls this server can run them too.{replacing}"""


def credential_line(found: CredentialOut) -> str:
    if found.removed:
        return f"{found.ref} [removed] {found.name}"
    what = f": {lines.clip(found.description, 200)}" if found.description else ""
    return f"{found.ref} {found.name}{what} ({_binding(found)}; for {', '.join(found.allowed) or 'no agent yet'})"


@text_form
def credential(found: CredentialOut) -> str:
    return "\n".join([credential_line(found), *found.notices])


@text_form
def rotated(result: Rotated) -> str:
    counts = f"{counted(result.credentials, 'credential')} and {counted(result.workspaces, 'workspace')}"
    if result.lost:
        return f"A new key is in {result.key_file}. Removed with the old one: {counts}."
    return f"A new key is in {result.key_file}, and encrypts {counts}. Replace any copy of that file."


def _network(found: WorkspaceSettings) -> str:
    if not found.network:
        return "off"
    if found.host_network:
        return "on, and the host's own, with all that listens on it"
    return f"on; open ports of the host: {', '.join(map(str, found.host_ports)) or 'none'}"


@text_form
def settings(found: WorkspaceSettings) -> str:
    text = [
        f"default executor: {found.executor or 'sandbox, or container where there is none'}",
        f"native: {f'on ({NO_SANDBOX})' if found.native else 'off'}",
        f"network: {_network(found)}",
        f"quota: {counted(found.quota, 'workspace')} for each actor",
        f"limits: {found.memory_mb:,} MB of memory, {found.pids:,} processes, {found.disk_mb:,} MB of disk",
        f"containers: {found.image}, {found.cpus:g} CPUs",
        f"classifier: {found.classifier or 'off'}",
        *(f"env: {name}={shlex.quote(value)}" for name, value in found.env.items()),
    ]
    return "\n".join(text + [f"{verdict}: {shlex.quote(pattern)}" for pattern, verdict in found.rules.items()])
