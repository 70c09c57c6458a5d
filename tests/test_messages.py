"""Each face says operations and arguments in its own words, and leaves users' text alone."""

import ast
import json
import re

import click
import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat import messages
from afterchat.catalog import OPERATIONS, TOOLS
from afterchat.cli import wording as cli
from afterchat.cli.top import afterchat as command_line
from afterchat.messages import Arg, Op, PerFace, joined, say
from afterchat.ops import gateway
from afterchat.render import briefing
from afterchat.web import wording as web
from tests.docs import command_lines
from tests.support.processes import ROOT, afterchat, repository, serving
from tests.support.signing_in import browser

LOOKS_LIKE_OURS = "tests/test_finish_work.py tier=gold executor, with exec and takeover=true {}"


def on_the_command_line(message, *path):
    context = command_lines.top_context()
    for name in path:
        context = click.Context(context.command.commands[name], parent=context)
    with context:
        return cli.WORDING.of(message)


def calls_of(name):
    for file in (ROOT / "src").rglob("*.py"):
        text = file.read_text()
        if "afterchat.messages import" in text:
            for node in ast.walk(ast.parse(text)):
                if isinstance(node, ast.Call) and getattr(node.func, "id", "") == name:
                    yield node


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("part", "command", "for_a_model", "typed", "on_a_page"),
    [
        (Arg("verify_minutes"), "project set", "verify_minutes", "--verify-minutes", "“Time limit”"),
        (Arg("tier", "desk"), "note edit", "tier=desk", "--tier desk", "“Tier” set to desk"),
        (Arg("next_action"), "handover", "next_action", "--next", "“Next action”"),
        (Arg("title"), "task add", "title", "TITLE", "“Title”"),
        (Arg("title"), "call", "title", "title", "“Title”"),
        (Arg("network", "false"), "workspace add", "network=false", "--no-network", "“Network” set to false"),
        (PerFace("a", cli="b"), "show", "a", "b", "a"),
        (PerFace(say("{}", Arg("why")), web=""), "decision", "why", "--why", ""),
        (
            Op("start_work", takeover="true"),
            "finish",
            "start_work with takeover=true",
            "`afterchat start --takeover`",
            "an agent's start_work tool",
        ),
        (Op("list_held"), "show", "list_held", "`afterchat call list_held`", "an agent's list_held tool"),
    ],
)
def test_each_face_has_its_words(part, command, for_a_model, typed, on_a_page):
    message = say("{}", part)
    assert message == for_a_model
    assert on_the_command_line(message, *command.split()) == typed
    assert web.WORDING.of(message) == on_a_page


@pytest.mark.sqlite
@given(st.text())
def test_users_text_stays_as_it_is_in_every_face_and_on_the_wire(text):
    text += LOOKS_LIKE_OURS
    message = joined(" ", [say("{}: {}", text, Op("exec_control", ref="WS-1.2", offset=5)), PerFace(text, web="!")])
    arrived = messages.from_json(json.loads(json.dumps(messages.to_json(message))))
    assert arrived == f"{text}: exec_control with ref=WS-1.2, offset=5 {text}"
    assert on_the_command_line(arrived) == f"{text}: `afterchat workspace follow WS-1.2 --offset 5` {text}"
    assert web.WORDING.of(arrived) == f"{text}: an agent's exec_control tool !"


@pytest.mark.sqlite
def test_whatever_a_message_names_exists():
    with_a_command = {getattr(command, "runs", None) for _, command in cli.commands_below(command_line, "")}
    arguments = {name for operation in OPERATIONS.values() for name in operation.args.model_fields}
    assert with_a_command - {None} <= set(OPERATIONS)
    for kind, known in (("Op", with_a_command), ("Arg", arguments)):
        named = {call.args[0].value for call in calls_of(kind) if isinstance(call.args[0], ast.Constant)}
        assert named
        assert named <= known


@pytest.mark.sqlite
def test_each_template_is_our_own_text_and_has_a_place_for_each_value():
    for call in calls_of("say"):
        assert isinstance(call.args[0], ast.Constant), ast.unparse(call)
        assert call.args[0].value.replace("{{", "").count("{") == len(call.args) - 1, ast.unparse(call)


@pytest.fixture(params=["local", "remote"])
def run(request, owner, tmp_path):
    """Runs the command as the owner, in a checkout of SHOP."""
    folder = repository(tmp_path / "shop")
    afterchat("init", "SHOP", "--as-owner", cwd=folder)
    if request.param == "local":
        yield lambda *words, **options: afterchat(*words, cwd=folder, **options)
        return
    with serving("--no-runner") as server:
        env = {"AFTERCHAT_URL": server.url, "AFTERCHAT_TOKEN": owner.issue_token(name="owner").token}
        yield lambda *words, **options: afterchat(*words, cwd=folder, env=env, **options)


def test_the_command_line_rewords_the_advice_and_not_the_verify_commands_output(owner, run):
    owner.update_project(key="SHOP", verify=f"echo '{LOOKS_LIKE_OURS}'; false")
    ref = owner.task()
    assert "claim one first with `afterchat start`." in run("finish", exits=1).stderr
    run("start", ref)

    refusal = run("finish", exits=1).stderr
    assert f"  > {LOOKS_LIKE_OURS}\n" in refusal
    assert refusal.endswith("partial or blocked with --next.\n")
    assert run("task", "edit", ref, "--priority", "zzz", exits=2).stderr.startswith("--priority: 'zzz'")
    assert "set --tier pinned." in run("note", "add", "No tabs", "--kind", "rule").stdout

    as_json = json.loads(run("note", "add", "No spaces", "--kind", "rule", "--json").stdout)
    assert as_json["notices"][0].endswith("set tier=pinned.")
    as_json = json.loads(run("start", ref, "--json", exits=1).stdout)
    assert set(as_json["error"]) == {"code", "message"}
    assert "pass takeover=true" in as_json["error"]["message"]


def test_a_briefing_and_a_runbook_name_commands_on_the_command_line_and_tools_for_a_model(owner, run):
    ref = owner.task()
    printed = run("briefing").stdout + run("start", ref).stdout
    assert [tool for tool in TOOLS if "_" in tool and tool in printed] == []
    named = re.findall("`(afterchat [^`]+)`", printed)
    assert len(named) > 5
    for line in (*named, *(f"afterchat {command}" for _, _, command in briefing._SECTIONS.values())):
        command_lines.parse(command_lines.calls_in(line)[0], is_whole=False)
    assert "`afterchat" not in owner.text("briefing", project="SHOP") + owner.text("get_runbook", task=ref)


def test_the_answer_to_a_repeated_write_can_still_be_worded(owner):
    rule = {"project": "SHOP", "title": "No tabs", "kind": "rule"}
    for _ in range(2):
        [notice] = gateway.call(owner.caller, "create_note", rule, idempotency_key="once").notices
        assert web.WORDING.of(notice).endswith("pin it.")


@pytest.mark.sqlite
def test_a_page_names_its_own_fields_and_no_argument(owner):
    with serving("--no-runner") as server, browser(server, owner) as person:
        taken = person.submit("/settings/projects", key="SHOP").text
        too_short = person.submit("/settings/projects/SHOP", verify_minutes="-1").text
    assert "The key SHOP is taken. Choose another key." in taken
    assert "“Time limit”: should be" in too_short
