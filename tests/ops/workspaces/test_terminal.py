import pytest

from afterchat.runner.helper_commands import TerminalCommand, open_terminal
from tests.support.embeddings import eventually
from tests.support.workspaces import EXECUTORS, SECRET, Shell, processes_with, require, rows_with, sleeper

pytestmark = pytest.mark.sqlite

ASKS = """python3 -c 'import getpass; name = input("Name: "); print(name, len(getpass.getpass()))'"""
TYPED = "typed-hunter2"


def until(shell, ref, ending):
    eventually(lambda: shell.actor.exec_control(ref=ref, wait_s=0).output.endswith(ending))


@pytest.mark.parametrize("executor", EXECUTORS)
def test_a_password_is_asked_for_at_the_terminal_and_not_logged(executor, builder, server):
    shell = Shell(builder, executor=require(executor))
    assert shell("test -t 0 -a -t 1 -a -t 2 && stty size </dev/tty >/dev/tty", tty=True) == "50 160"
    ref = shell.start(ASKS, tty=True)
    until(shell, ref, "Name: ")
    builder.exec_control(ref=ref, stdin=f"Ada\n{TYPED}\n")
    assert builder.exec_control(ref=ref).output == f"Name: Ada\nPassword: \nAda {len(TYPED)}\n"
    assert shell(ASKS, tty=True, stdin=f"Ada\n{TYPED}\n").endswith(f"Ada {len(TYPED)}")
    assert not rows_with(TYPED)


def test_keys_long_lines_and_the_end_of_input_arrive(builder, shell):
    ref = shell.start("stty -echo; echo ready; wc -c; wc -lc; cat; echo over", tty=True)
    until(shell, ref, "ready\n")
    builder.exec_control(ref=ref, stdin="x" * 20_000 + "\n\x04")
    until(shell, ref, "20001\n")
    builder.exec_control(ref=ref, stdin="line\n" * 3000 + "last", close_stdin=True)
    assert builder.exec_control(ref=ref).output.split() == ["ready", "20001", "3000", "15004", "over"]

    ref = shell.start(f"echo ready; {sleeper()}", tty=True)
    until(shell, ref, "ready\n")
    assert not builder.exec_control(ref=ref, stdin="\x03").notices
    assert builder.exec_control(ref=ref).exit_code == 130


def test_a_cancel_ends_the_jobs_of_an_interactive_shell(builder, shell):
    ref = shell.start("bash --norc", tty=True)
    builder.exec_control(ref=ref, stdin=f"nohup {(job := sleeper())} &\n")
    eventually(lambda: processes_with(job))
    assert builder.exec_control(ref=ref, cancel=True).state == "cancelled"
    eventually(lambda: not processes_with(job))


def test_no_pager_waits_and_no_colour_splits_a_secret(builder, shell):
    shell("git init -q; git commit -q --allow-empty -m First; git config core.pager 'sleep 99'")
    assert shell("git log --format='%C(red)%s'", tty=True) == "First"
    grep = "echo $A | grep --color=always Secret | tee log"
    for tty in (True, False):
        assert shell(grep, tty=tty, secret_env={"A": SECRET}) == "***"
    assert shell.lines("log") == ["***"]


def test_a_background_process_outlasts_the_terminal(shell):
    shell(f"{(job := sleeper())} &", tty=True)
    eventually(lambda: processes_with(job))
    shell(f"nohup {(job := sleeper())} >log &", tty=True)
    eventually(lambda: processes_with(job))


def test_a_key_for_a_terminal_that_was_hung_up_harms_nothing():
    ours, theirs = open_terminal(echoes=True)
    command = TerminalCommand(None, ours, theirs, {"name": "a", "timeout_s": 1, "most_output": 1})
    with theirs:
        ours.close()
        command.add_input(b"\x03")
    assert command.unsent == b"\x03"
