"""Services' files. No service manager is started: a file is checked by systemd's own parser, and its command is run."""

import os
import plistlib
import re
import shlex
import shutil
import stat
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from afterchat import config
from afterchat.cli import top
from afterchat.clients import launch
from afterchat.services import installing, systemd
from afterchat.services.launchd import Launchd
from tests.support.night import WORK, Night, costing, until
from tests.support.processes import COMMAND, FORKED_COMMAND, http, needs

pytestmark = pytest.mark.sqlite
AWKWARD = """50%h "off" it's $HOME ${USER} a\\b ; é"""


@pytest.fixture(autouse=True)
def home(store, tmp_path, monkeypatch):
    (folder := tmp_path / "a person").mkdir()
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(folder / ".config"))
    monkeypatch.delenv("SUDO_USER", raising=False)
    monkeypatch.setattr(sys, "argv", COMMAND)
    monkeypatch.setattr(systemd, "_SYSTEM_FOLDER", tmp_path / "etc/systemd/system")
    monkeypatch.setattr(systemd, "_SYSTEM_SECRETS", tmp_path / "etc/afterchat")
    # It would take over the signals of the tests' own process.
    monkeypatch.setattr("afterchat.cli.harness._stop_at_signals", lambda: None)
    return folder


@pytest.fixture
def on_a_mac(monkeypatch):
    monkeypatch.setitem(installing._MANAGERS, sys.platform, Launchd)


@pytest.fixture
def enrolled():
    (config.home() / "runner").mkdir()
    (config.home() / "runner/identity.json").touch()


@pytest.fixture
def night(owner, tmp_path, monkeypatch):
    night = Night(owner, tmp_path)
    monkeypatch.chdir(night.top)
    return night


def service(*arguments, exits=0):
    done = CliRunner().invoke(top.afterchat, ["service", *map(str, arguments)], catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.output


def file_of(name, is_system=False):
    return installing.manager_for(name, is_system=is_system).path


def settings(unit, name):
    return [value.replace("%%", "%") for value in re.findall(rf"(?m)^{name}=(.*)", unit.read_text())]


def started(unit):
    """Start the unit's command in its folder, with no variables but its own and those that a manager sets."""
    [command] = settings(unit, "ExecStart")
    arguments = launch.arguments_of(shlex.split(command.replace("$$", "$")))
    variables = dict(shlex.split(line)[0].split("=", 1) for line in settings(unit, "Environment"))
    return subprocess.Popen(
        [*FORKED_COMMAND, *arguments],
        cwd=settings(unit, "WorkingDirectory")[0],
        env={"HOME": os.environ["HOME"], **variables},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )


def run_to_its_end(unit):
    with started(unit) as process:
        said = process.communicate(timeout=60)[0]
    assert process.returncode == 0, said
    return said


def test_a_servers_unit_serves_this_store():
    said = service("install", "serve", "--port", "0", "--no-runner")
    assert "systemctl --user enable afterchat-serve" in said
    assert "loginctl enable-linger" in said
    with started(file_of("serve")) as server:
        try:
            line = server.stdout.readline()
            assert str(config.home()) in line
            with http(re.search(r"http://\S+", line)[0]) as client:
                assert client.get("/readyz").status_code == 200
        finally:
            server.terminate()


@pytest.mark.parametrize("scope", [[], ["--system"]])
def test_systemd_reads_awkward_text_as_it_was_typed(scope, enrolled, tmp_path, monkeypatch):
    analyze = needs(shutil.which("systemd-analyze"), "systemd")
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_QUERY_PREFIX", AWKWARD)
    service("install", *scope, "runner", "--root", AWKWARD)
    command = [analyze, "verify", "--man=no", file_of("runner", bool(scope))]
    done = subprocess.run(command, env=os.environ | {"SYSTEMD_LOG_LEVEL": "debug"}, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert not re.search(r"afterchat-runner.service:\d+:", done.stderr)
    assert f"Environment: AFTERCHAT_EMBEDDINGS_QUERY_PREFIX={AWKWARD}\n" in done.stdout
    # It prints the line as for a shell, and turns $$ into $ only when it runs it.
    read = shlex.split(re.search("Command Line: (.*)", done.stdout)[1].replace(r"\$\$", "$"))
    assert read == [*COMMAND, "runner", "start", "--root", str(tmp_path / AWKWARD)]


def test_launchd_gets_the_same_as_a_private_plist(on_a_mac, enrolled, tmp_path, monkeypatch):
    (folder := tmp_path / f"<&{AWKWARD}").mkdir()
    monkeypatch.setenv("API_KEY", "hunter2")
    assert "launchctl bootstrap gui/" in service("install", "--env", "API_KEY", "runner", "start", "--root", folder)
    job = plistlib.loads(file_of("runner").read_bytes())
    assert job["ProgramArguments"] == [*COMMAND, "runner", "start", "--root", str(folder)]
    assert job["EnvironmentVariables"]["API_KEY"] == "hunter2"
    assert stat.S_IMODE(file_of("runner").stat().st_mode) == 0o600
    assert "runner start --root" in service("list")
    assert "hunter2" not in service("install", "--print", "--env", "API_KEY", "runner")


def test_secrets_are_only_in_a_private_file(tmp_path, monkeypatch):
    monkeypatch.setenv("AFTERCHAT_EMBEDDINGS_KEY", 'hunter2"$')
    monkeypatch.setenv("UNRELATED", "hunter3")
    assert "hunter" not in service("install", "--system", "serve")
    unit = file_of("serve", is_system=True)
    assert "hunter" not in unit.read_text()
    secrets = Path(settings(unit, "EnvironmentFile")[0])
    assert 'AFTERCHAT_EMBEDDINGS_KEY="hunter2\\"\\$"\n' in secrets.read_text()
    assert "hunter3" not in secrets.read_text()
    assert stat.S_IMODE(secrets.stat().st_mode) == 0o600
    assert "with --system" in service("remove", "serve", exits=1)
    service("remove", "--system", "serve")
    assert not secrets.exists()


def test_print_writes_nothing(home):
    assert "[Service]" in service("install", "--print", "serve")
    assert list(home.iterdir()) == []


def test_it_is_listed_replaced_and_removed():
    service("install", "serve")
    assert service("install", "serve", "--port", "9000").startswith("Replaced")
    assert "serve --port 9000" in service("list")
    assert "systemctl --user stop afterchat-serve" in service("remove", "serve")
    assert "No services" in service("list")


def test_a_file_that_was_written_by_hand_is_left_alone():
    file_of("serve").parent.mkdir(parents=True)
    file_of("serve").write_text("mine")
    assert "was not written by Afterchat" in service("install", "serve", exits=1)
    service("remove", "serve", exits=1)
    assert file_of("serve").read_text() == "mine"


@pytest.mark.parametrize(
    ("arguments", "exits", "said"),
    [
        ("serve --port high", 2, "--port"),
        ("serve --system", 2, "go before `serve`"),
        ("serve --demo", 2, "no --demo"),
        ("--name ../x serve", 2, "--name takes"),
        ("--env UNSET serve", 2, "not set"),
        ("runner", 1, "not enrolled"),
        ("runner --token abc", 2, "does not belong"),
        ("--agent codex serve", 1, "an agent's"),
    ],
)
def test_a_service_that_could_not_work_is_refused(arguments, exits, said, home):
    assert said in service("install", *arguments.split(), exits=exits)
    assert list(home.iterdir()) == []


def test_windows_is_told_what_to_do(monkeypatch):
    monkeypatch.delitem(installing._MANAGERS, sys.platform)
    assert "Task Scheduler" in service("install", "serve", exits=1)


def test_a_dispatcher_spends_its_budget_once_until_it_is_installed_again(night):
    night.script("usual", f"{WORK}; {costing(1)}")
    first, second = night.task(), night.task()
    install = ("install", "dispatch", "--ready", "--max-cost", "1.5", *night.usual)
    service(*install)
    run_to_its_end(file_of("dispatch-shop"))
    assert "budget has ended" in run_to_its_end(file_of("dispatch-shop"))
    assert night.built() == [first]
    service(*install, "--once")
    run_to_its_end(file_of("dispatch-shop"))
    assert night.built() == [first, second]


def test_a_dispatcher_that_is_stopped_goes_on_with_the_same_budget(night):
    task = night.task(f"{until('go')}; {WORK}")
    service("install", "dispatch", task, "--max-minutes", "30", *night.usual)
    with started(file_of("dispatch-shop")) as dispatcher:
        next(line for line in dispatcher.stdout if task in line and "(builder: " not in line)
        dispatcher.terminate()
        said = dispatcher.communicate(timeout=60)[0]
    assert dispatcher.returncode == 0, said
    night.allow("go")
    assert "The limits of time and cost count from then" in run_to_its_end(file_of("dispatch-shop"))
    assert night.outcomes() == {task: "done"}
