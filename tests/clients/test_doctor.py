import json
import re
import sys
from shutil import which

import pytest

from tests.support.processes import FORKED_COMMAND, repository
from tests.support.work import write

pytestmark = pytest.mark.sqlite


def faults(desk, *arguments, exits=1, **options):
    findings = json.loads(desk.run("doctor", "--json", *arguments, exits=exits, **options).stdout)["findings"]
    assert all(one["fix"] for one in findings if one["result"] != "pass")
    return "\n".join(f"{one['result']} {one['name']}: {one['detail']}" for one in findings if one["result"] != "pass")


def edit(file, old, new=""):
    file.write_text(re.sub(old, new, file.read_text()))


def test_codex_fails_without_its_setting_and_where_an_untrusted_project_has_the_entry(desk):
    write(desk.shop, ".codex/config.toml", '[mcp_servers.afterchat]\ncommand = "afterchat"\nargs = ["mcp"]\n')
    assert "fail codex approval" in faults(desk)
    (desk.shop / ".codex/config.toml").unlink()
    desk.run("connect", "codex")
    assert faults(desk, exits=0).startswith("warn codex approval: no hook")
    edit(desk.home / ".codex/config.toml", "omit_tools_from.*\n")
    assert re.search(
        r'fail codex loading: .*config.toml lacks omit_tools_from = \["deferred", "code_mode"\]', faults(desk)
    )


def test_an_entry_that_shadows_ours_and_files_everything_under_another_project_is_found(desk, store, tmp_path):
    desk.run("init", "FARM", cwd=(farm := repository(tmp_path / "farm")))
    desk.run("connect", "claude", "--scope", "user")
    stray = {"command": FORKED_COMMAND[0], "args": ["mcp"], "cwd": str(farm), "env": {"AFTERCHAT_HOME": str(store)}}
    write(desk.shop, ".mcp.json", json.dumps({"mcpServers": {"afterchat": stray}}))
    found = faults(desk)
    for words in (
        ".mcp.json hides the one in",
        "would go to FARM, and this repository is SHOP",
        '"alwaysLoad": true',
    ):
        assert words in found


def test_a_lost_grant_hook_program_or_store_is_each_named(desk, owner, tmp_path):
    assert "none is connected here" in faults(desk, exits=0)
    desk.run("connect", "claude")
    owner.revoke_agent(name="claude-shop", write="SHOP")
    write(desk.shop, ".claude/settings.local.json", "{}")
    assert re.search("may not write to SHOP\n.*no start hook", faults(desk))
    edit(desk.home / ".claude.json", '"command": ".*"', '"command": "/gone/afterchat"')
    found = faults(desk, env={"AFTERCHAT_HOME": str(desk.home / ".claude.json")})
    assert "fail store" in found and "/gone/afterchat does not exist" in found


def test_a_repositorys_own_program_is_never_run(desk):
    write(desk.shop, "afterchat", "#!/bin/sh\ntouch ran\n")
    (desk.shop / "afterchat").chmod(0o755)
    for command in (
        [str(desk.shop / "afterchat"), "mcp"],
        ["./afterchat", "mcp"],
        ["sh", "afterchat"],
        [sys.executable, "-m", "afterchat", "mcp"],
    ):
        write(
            desk.shop,
            ".mcp.json",
            json.dumps({"mcpServers": {"afterchat": {"command": command[0], "args": command[1:]}}}),
        )
        assert "was not run" in faults(desk) and not (desk.shop / "ran").exists()


# It lists the tools' names, as a client that defers them does.
LAZY_CLIENT = """
import json, os, urllib.request
for body in ({"messages": "A title?"}, {"tools": ["mcp__afterchat__briefing"], "system": "# Briefing on SHOP"}):
    try:
        urllib.request.urlopen(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", json.dumps(body).encode())
    except OSError:
        pass
"""


def test_a_probe_goes_by_descriptions_and_not_by_names(desk, tmp_path):
    desk.run("connect", "claude")
    write(tmp_path, "bin/claude", f"#!{sys.executable}{LAZY_CLIENT}")
    (tmp_path / "bin/git").symlink_to(which("git"))
    only_ours = {"env": {"PATH": str(tmp_path / "bin")}}
    assert "claude is not on the PATH" in faults(desk, "--probe", exits=0, **only_ours)
    (tmp_path / "bin/claude").chmod(0o755)
    assert faults(desk, "--probe", **only_ours).splitlines() == [
        "fail claude probe: the first request has 0 of the 17 tools",
        "fail claude probe: the first request has no text from the prompt hook",
    ]


@pytest.mark.sqlite
@pytest.mark.parametrize(
    ("file", "spoil", "told"),
    [
        (".claude.json", lambda text: text.replace("{", "{ // Mine", 1), "Make it plain JSON"),
        (".claude.json", lambda text: text[:-3], "not valid JSON"),
        (".claude.json", lambda text: "{}", "has no server"),
        (".claude/settings.json", lambda text: '{"permissions": {"deny": ["mcp__afterchat"]},' + text[1:], "deny"),
    ],
)
def test_what_keeps_the_tools_from_claude_is_a_failure(desk, file, spoil, told):
    desk.run("connect", "claude", "--scope", "user")
    (desk.home / file).write_text(spoil((desk.home / file).read_text()))
    assert told in desk.run("doctor", exits=1).stdout


@pytest.mark.sqlite
def test_a_link_in_the_repository_does_not_pass_for_our_program(desk):
    (desk.shop / "afterchat").symlink_to("/bin/sh")
    (desk.shop / "mcp").write_text("touch ran")
    (desk.shop / ".mcp.json").write_text('{"mcpServers": {"afterchat": {"command": "./afterchat", "args": ["mcp"]}}}')
    assert "was not run" in desk.run("doctor", exits=1).stdout
    assert "claude: not measured" in desk.run("audit").stdout and not (desk.shop / "ran").exists()
