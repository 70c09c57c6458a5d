"""A service as a systemd unit. Each kind of value has its own quoting: systemd.syntax(7), systemd.exec(5)."""

import getpass
import re
from pathlib import Path

from afterchat import config
from afterchat.errors import Invalid, Refused
from afterchat.services.service import MARK, RESTART_S, File, Service, private_folder

_SYSTEM_FOLDER = Path("/etc/systemd/system")
_SYSTEM_SECRETS = Path("/etc/afterchat")
_UNIT = """\
# {mark}
[Unit]
Description=Afterchat {name}
{needs}
[Service]
ExecStart={command}
WorkingDirectory={folder}
{settings}
Restart=on-failure
RestartSec={restart_s}
# Wrong arguments or settings stay wrong.
RestartPreventExitStatus={invalid}
# Only Afterchat is told to stop. It ends what it has started, and records that.
KillMode=mixed
TimeoutStopSec={stop_s}
# One command that runs out of memory must not end the others.
OOMPolicy=continue

[Install]
WantedBy={target}
"""


class Systemd:
    def __init__(self, name: str, *, is_system: bool) -> None:
        self.name = name
        self.is_system = is_system
        self._unit = f"afterchat-{name}"
        self._target = "multi-user.target" if is_system else "default.target"
        self._systemctl = "sudo systemctl" if is_system else "systemctl --user"
        self._secrets = (_SYSTEM_SECRETS if is_system else private_folder()) / f"{name}.env"

    @property
    def path(self) -> Path:
        folder = _SYSTEM_FOLDER if self.is_system else config.settings_folder().parents[1] / "systemd" / "user"
        return folder / f"{self._unit}.service"

    def files(self, service: Service) -> list[File]:
        settings = [f"User={getpass.getuser()}"] if self.is_system else []
        settings += [f"Environment={_word(f'{name}={value}')}" for name, value in service.variables.items()]
        if service.secrets:
            # `systemctl show` tells every user what a system unit holds. This path is read as a glob.
            pattern = re.sub(r"[\\*?\[\]]", r"\\\g<0>", str(self._secrets))
            settings.append(f"EnvironmentFile={_path(pattern)}")
        text = _UNIT.format(
            mark=MARK,
            name=self.name,
            needs="Wants=network-online.target\nAfter=network-online.target\n" if self.is_system else "",
            command=_command_line(service.command),
            folder=_path(str(service.folder)),
            settings="\n".join(settings),
            restart_s=RESTART_S,
            invalid=Invalid.exit_code,
            stop_s=service.stop_s,
            target=self._target,
        )
        files = [File(self.path, text, is_private=not self.is_system)]
        if service.secrets:
            lines = [_assignment(name, value) for name, value in service.secrets.items()]
            files.append(File(self._secrets, "".join(lines), is_private=True))
        return files

    def other_paths(self) -> list[Path]:
        return [self._secrets, self.path.parent / f"{self._target}.wants" / self.path.name]

    def command(self) -> str:
        found = re.search(r"(?m)^ExecStart=(.*)", self.path.read_text("utf-8"))
        return found[1] if found else ""

    def how_to_run(self) -> dict[str, str]:
        steps = ("daemon-reload", f"enable {self._unit}", f"restart {self._unit}")
        journal = "sudo journalctl --unit" if self.is_system else "journalctl --user-unit"
        commands = {
            "Start it, and enable it for later": " && ".join(f"{self._systemctl} {step}" for step in steps),
            "See its log": f"{journal} {self._unit} --follow",
        }
        if not self.is_system:
            commands["Keep it running after you log out, and start it at boot"] = "loginctl enable-linger"
        return commands

    def how_to_stop(self) -> str:
        return f"{self._systemctl} stop {self._unit}"


def _command_line(command: list[str]) -> str:
    # systemd takes these characters in an argument, but not in the program's path.
    if re.search(r"[\"'\\$]", command[0]):
        command = ["/usr/bin/env", *command]
    return " ".join(_word(word).replace("$", "$$") for word in command)


def _word(text: str) -> str:
    if re.fullmatch(r"[\w/.,:=@+-]+", text, re.ASCII):
        return text
    text = re.sub(r'["\\]', r"\\\g<0>", text)
    text = re.sub(r"[\x00-\x1f\x7f]", lambda found: f"\\x{ord(found[0]):02x}", text)
    return '"' + text.replace("%", "%%") + '"'


def _path(text: str) -> str:
    """Write a setting that is one path. It takes no quotes."""
    if re.search(r"[\x00-\x1f]|[\s\\]$", text):
        raise Refused(f"systemd cannot name the path {text!r}. Rename the folder.")
    return text.replace("%", "%%")


def _assignment(name: str, value: str) -> str:
    escaped = re.sub(r'["\\$`]', r"\\\g<0>", value)
    return f'{name}="{escaped}"\n'
