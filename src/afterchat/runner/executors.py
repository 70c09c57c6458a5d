"""How a workspace's helper is started under each executor, and how all that it has left is ended."""

import glob
import json
import os
import platform
import re
import shlex
import shutil
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from afterchat import config
from afterchat.errors import Refused
from afterchat.runner import cgroups, network, short_paths
from afterchat.schemas.runners import Executor, Spec

MARK = "AFTERCHAT_WORKSPACE_ID"
_HOME = "/home/agent"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64")
# By name, since a sandbox that root has started could read all of /etc, private keys too.
_OF_ETC = (
    *("alternatives", "fonts", "hosts", "java*", "ld.so.*", "localtime", "maven", "mime.types", "nsswitch.conf"),
    *("os-release", "perl", "protocols", "python3*", "services", "ca-certificates", "crypto-policies"),
    *("ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem"),
)
_ISOLATION = ("--unshare-all", "--unshare-user", "--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--as-pid-1")
# A sandbox that root has started owns what root owns. A read-only mount lets it use a device, but not change its mode.
_READ_ONLY_DEVICES = 'mount -n --rbind /dev /dev && mount -n -o remount,bind,ro /dev && exec "$@"'
_AUTHORITIES = "/etc/ssl/certs/ca-certificates.crt"
_ENGINE_S = 30
# Nobody is at a terminal, and nothing that is installed here can harm the system.
_UNATTENDED = {
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_TERMINAL_PROMPT": "0",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",
    "LANG": "C.UTF-8",
}
# Under a terminal a prompt can be answered, but a pager would only wait.
AT_A_TERMINAL = {
    "TERM": "xterm",
    "GIT_TERMINAL_PROMPT": "1",
    "PYTHON_BASIC_REPL": "1",
    **dict.fromkeys(("GIT_PAGER", "MANPAGER", "SYSTEMD_PAGER", "GH_PAGER", "AWS_PAGER", "PSQL_PAGER"), "cat"),
}
# A desktop's own ways to ask for a password open a window, which nobody may be there to see.
_NO_DIALOGS = {"GIT_ASKPASS": "", "SSH_ASKPASS_REQUIRE": "never", "GCM_INTERACTIVE": "never"}


@dataclass(frozen=True)
class Start:
    # All but the arguments to Python.
    command: list[str]
    environment: dict[str, str]
    # As the helper sees them.
    top: str = "/workspace"
    home: str = _HOME
    is_users_home: bool = False

    def variables(self) -> dict[str, str]:
        if self.is_users_home:
            language = self.environment.get("LANG", _UNATTENDED["LANG"])
            return _UNATTENDED | _NO_DIALOGS | {"WORKSPACE": self.top, "LANG": language}
        own = {"HOME": self.home, "WORKSPACE": self.top, "NPM_CONFIG_PREFIX": f"{self.home}/.local"}
        return _UNATTENDED | own | ({"PIP_BREAK_SYSTEM_PACKAGES": "1"} if self.home == _HOME else {})


def faults() -> dict[Executor, str]:
    """Why each executor cannot be used here, or nothing where it can."""
    if sys.platform == "win32":
        return dict.fromkeys(("sandbox", "container", "native"), "Windows hosts no workspaces; start a runner in WSL")
    return {"sandbox": _sandbox_fault(), "container": "" if _engine() else "install podman or docker", "native": ""}


def _sandbox_fault() -> str:
    if not (program := shutil.which("bwrap")):
        return "install bubblewrap, which needs Linux"
    try:
        trial = [*_bubblewrap(program), "true"]
        done = subprocess.run(trial, env={"PATH": _PATH}, stdin=subprocess.DEVNULL, capture_output=True, timeout=30)
    except (OSError, subprocess.TimeoutExpired) as error:
        return f"bubblewrap cannot be run: {error}"
    said = done.stderr.decode(errors="replace").strip()[-300:]
    fix = "It needs user namespaces. On Ubuntu, give /usr/bin/bwrap an AppArmor profile that allows `userns`"
    if os.geteuid() == 0:
        fix += ". As root it also needs unshare, mount and the right to use them; an ordinary account does not"
    return f"{said}. {fix}" if done.returncode else ""


def start(spec: Spec, folder: Path, files: Path, login: dict[str, str] | None, *, is_new: bool) -> Start:
    """Say how to start the helper. `files` is in the workspace's own `folder`, unless it is the user's."""
    # Only then: once a command has run, anything in these may be a link to the host's files.
    if is_new:
        for name in ("files", "home/.config/git", "tmp"):
            (folder / name).mkdir(parents=True, exist_ok=True)
        author = f"[user]\n\tname = {spec.creator}\n\temail = {spec.creator}@afterchat.invalid\n"
        # Root in a container does not own the folders of a runner that is not root, and git would refuse them.
        trust = "" if spec.executor == "native" else "[safe]\n\tdirectory = *\n"
        (folder / "home/.config/git/config").write_text(author + trust)
    if spec.executor == "native" and login:
        home = login.get("HOME") or str(Path.home())
        return Start([sys.executable], login | {MARK: spec.id}, str(files), home, is_users_home=True)
    if spec.executor == "native":
        temporary, own_home = short_paths.lend(folder)
        environment = {"PATH": os.environ.get("PATH", _PATH), "TMPDIR": str(temporary), MARK: spec.id}
        return Start([sys.executable], environment, str(files), str(own_home))
    return (_sandbox if spec.executor == "sandbox" else _container)(spec, folder, files)


def _bubblewrap(program: str) -> list[str]:
    words = [program, *_ISOLATION]
    for name in _SYSTEM:
        path = Path(name)
        words += ["--symlink", str(path.readlink()), name] if path.is_symlink() else ["--ro-bind-try", name, name]
    words += ["--proc", "/proc", "--dev", "/dev"]
    if os.geteuid():
        return words
    # The modes of the files in /proc are the machine's too.
    private = ["unshare", "--mount", "--propagation", "private", "sh", "-c", _READ_ONLY_DEVICES, "sh"]
    return [*private, *words, "--remount-ro", "/proc"]


def has_own_network(spec: Spec) -> bool:
    """Whether the runner is to make a network for it. Otherwise it has none, or one that the owner has chosen."""
    if not spec.network or spec.host_network or spec.executor == "native":
        return False
    return spec.executor == "sandbox" or not _container_options()[1]


def shares_machines_network(spec: Spec) -> bool:
    """Whether a sandbox or a container is on the machine's own network, by our setting or by the engine's."""
    if not spec.network or spec.executor == "native":
        return False
    named = _container_options()[1] if spec.executor == "container" else []
    return spec.host_network or any(word.rpartition("=")[2] == "host" for word in named)


def _resolver(folder: Path) -> Path:
    (folder / "resolv.conf").write_text(network.resolver())
    return folder / "resolv.conf"


def most_processes(spec: Spec) -> int:
    """The helper's RLIMIT_NPROC, or 0. Before Linux 5.14 that counted all of the account's processes."""
    version = tuple(map(int, re.findall(r"\d+", platform.release())[:2]))
    return spec.pids if spec.executor == "sandbox" and version >= (5, 14) else 0


def _sandbox(spec: Spec, folder: Path, files: Path) -> Start:
    (folder / "passwd").write_text(f"agent:x:1000:1000::{_HOME}:/bin/bash\n")
    (folder / "group").write_text("agent:x:1000:\n")
    shown = [path for pattern in _OF_ETC for path in glob.glob(f"/etc/{pattern}")]  # noqa: PTH207  It is faster.
    if not (python := shutil.which("python3", path=_PATH)):
        shown.append(sys.base_prefix)
        python = os.path.realpath(sys.executable)
    words = [*cgroups.in_a_scope(spec), *_bubblewrap(shutil.which("bwrap") or "bwrap")]
    words += ["--new-session", "--hostname", "workspace"]
    if has_own_network(spec):
        words += ["--ro-bind", str(_resolver(folder)), "/etc/resolv.conf"]
    elif spec.network:
        words += ["--share-net", "--ro-bind-try", "/etc/resolv.conf", "/etc/resolv.conf"]
    for path in shown:
        words += ["--ro-bind-try", path, path]
    # They may lie in what is shown, as /usr/local/var does.
    for private in {config.home().resolve(), config.key_file().resolve(), folder.parent.resolve()}:
        if private.exists() and any(private.is_relative_to(one) for one in (*_SYSTEM, *shown)):
            words += ["--tmpfs", str(private)] if private.is_dir() else ["--ro-bind", os.devnull, str(private)]
    for name in ("passwd", "group"):
        words += ["--ro-bind", str(folder / name), f"/etc/{name}"]
    for outside, inside in ((files, "/workspace"), (folder / "home", _HOME), (folder / "tmp", "/tmp")):
        words += ["--bind", str(outside), inside]
    environment = {"PATH": _PATH, "USER": "agent", MARK: spec.id}
    if Path(_AUTHORITIES).exists():  # Node and requests would not trust what the host has added to them.
        environment |= dict.fromkeys(("NODE_EXTRA_CA_CERTS", "REQUESTS_CA_BUNDLE"), _AUTHORITIES)
    return Start([*words, "--remount-ro", "/", "--chdir", "/", python], environment)


def _engine() -> list[str]:
    named = shlex.split(os.environ.get("AFTERCHAT_CONTAINER_ENGINE", ""))
    candidates = [named] if named else [["podman"], ["docker"]]
    return next((one for one in candidates if shutil.which(one[0])), [])


def _engine_env() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not name.startswith("AFTERCHAT_")}


def _container_options() -> tuple[list[str], list[str]]:
    """The options that the machine's owner has set: all others, and those that name a network."""
    options = shlex.split(os.environ.get("AFTERCHAT_CONTAINER_OPTIONS", ""))
    naming = {at for at, word in enumerate(options) if word.partition("=")[0] in ("--network", "--net")}
    naming |= {at + 1 for at in naming if "=" not in options[at]}
    others = [word for at, word in enumerate(options) if at not in naming]
    return others, [word for at, word in enumerate(options) if at in naming]


def _run_in_a_container() -> list[str]:
    if not (engine := _engine()):
        raise Refused("neither podman nor docker is installed")
    words = [*engine, "run", "--rm", "--log-driver", "none"]
    if "podman" in engine[0]:  # It would pass on the server's proxy settings, which may hold a password.
        words.append("--http-proxy=false")
    return words + _container_options()[0]


def _containers_network(spec: Spec, folder: Path) -> list[str]:
    if not spec.network:
        return ["--network", "none"]
    if spec.host_network:
        return ["--network", "host"]
    if not has_own_network(spec):
        return _container_options()[1]
    # The engine's own may lead to the machine's services, and so would raw packets, which no route stops.
    return ["--network", "none", "--cap-drop", "NET_RAW", "-v", f"{_resolver(folder)}:/etc/resolv.conf:ro,Z"]


def _container(spec: Spec, folder: Path, files: Path) -> Start:
    words = [*_run_in_a_container(), *_containers_network(spec, folder), "-i", "--name", _name(spec)]
    words += ["--security-opt", "no-new-privileges", "--cap-drop", "MKNOD", "-e", f"{MARK}={spec.id}"]
    words += ["--memory", f"{spec.memory_mb}m", "--memory-swap", f"{spec.memory_mb}m", "--pids-limit", str(spec.pids)]
    words += ["--cpus", str(min(spec.cpus, os.cpu_count() or 1))]
    if ":" in str(files):
        raise Refused(f"a container cannot be given {files}, since it has a colon in it")
    # A user's folder must keep its SELinux labels.
    words += ["-v", f"{files}:/workspace{'' if spec.directory else ':Z'}", "-v", f"{folder / 'home'}:{_HOME}:Z"]
    (folder / "tmp").chmod(0o1777)  # apt works there as another user.
    words += ["-v", f"{folder / 'tmp'}:/tmp:Z"]
    return Start([*words, "--user", "0", "--entrypoint", "python3", spec.image], _engine_env())


def _name(spec: Spec) -> str:
    return f"afterchat-{spec.id}"


def _quietly(command: list[str]) -> bytes:
    with suppress(OSError, subprocess.TimeoutExpired):
        env = _engine_env()
        return subprocess.run(command, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ENGINE_S).stdout
    return b""


def locate(spec: Spec, started: int) -> tuple[int | None, list[Path]]:
    """The helper's process, and a container's own layer. None where they are another account's, or in a VM."""
    if spec.executor == "sandbox":
        with suppress(psutil.Error, IndexError):
            return psutil.Process(started).children()[0].pid, []
        raise Refused("its first process has ended")
    with suppress(ValueError, LookupError, TypeError, psutil.Error):
        [about] = json.loads(_quietly([*_engine(), "container", "inspect", _name(spec)]))
        pid = int(about["State"]["Pid"])
        layer = ((about.get("GraphDriver") or {}).get("Data") or {}).get("UpperDir")
        if sys.platform == "linux" and psutil.Process(pid).environ().get(MARK) == spec.id:
            return pid, [Path(layer)] if layer else []
    return None, []


def end_processes(spec: Spec) -> None:
    """End the workspace's processes, for when the helper has not done so."""
    if spec.executor == "container":
        if engine := _engine():
            at_once = ["--time", "0"] if "podman" in engine[0] else []
            _quietly([*engine, "rm", "--force", *at_once, _name(spec)])
        return
    for _ in range(100):  # They may fork while they are killed.
        marked = [one for one in psutil.process_iter(["environ"]) if (one.info["environ"] or {}).get(MARK) == spec.id]
        if not marked:
            break
        for process in marked:
            with suppress(psutil.Error):
                for one in (*process.children(recursive=True), process):
                    one.kill()
    cgroups.remove(spec)


def remove(spec: Spec | None, folder: Path) -> None:
    """Remove a workspace's folder. `shutil.rmtree` stops at one that is unreadable, or nested very deeply."""
    if short := short_paths.existing(folder):
        _remove(None, short)
    _remove(spec, folder)


def _remove(spec: Spec | None, folder: Path) -> None:
    for _ in range(2):
        # Only folders: a file may be a hard link to one of the user's, as those of a local clone are.
        opening = ["find", str(folder), "-type", "d", "!", "-perm", "-700", "-exec", "chmod", "u+rwx", "{}", ";"]
        for command in (opening, ["rm", "-rf", "--", str(folder)]):
            subprocess.run(command, capture_output=True)
        if not (folder.exists() and spec and spec.executor == "container"):
            break
        # What root has made in a container, only root in one can remove.
        inside = ["-v", f"{folder}:/gone:Z", "--user", "0", "--entrypoint", "rm", spec.image, "-rf"]
        _quietly([*_run_in_a_container(), "--network", "none", *inside, "/gone/files", "/gone/home", "/gone/tmp"])
    if folder.exists():
        raise Refused(f"{folder} could not be removed. Remove it by hand")
