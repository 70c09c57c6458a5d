"""The manual's blocks that are not for a shell, each read as its reader would."""

import json
import re

import pytest

from afterchat.catalog import OPERATIONS
from afterchat.cli.serving import DEFAULT_PORT
from afterchat.clients import CLIENTS, launch
from afterchat.clients.editing.changes import Changes
from afterchat.domain import limits
from afterchat.harness import prompts
from tests.docs import command_lines, manual
from tests.support.processes import ROOT

pytestmark = pytest.mark.sqlite


def starts_afterchat(command, tmp_path):
    arguments = launch.arguments_of(command)
    command_lines.parse(arguments)


def a_clients_entry(text, tmp_path):
    json.loads(text)
    (tmp_path / ".mcp.json").write_text(text)
    [entry] = CLIENTS["claude"].entries(Changes(), tmp_path)
    starts_afterchat(entry.command, tmp_path)


def a_plan_or_a_clients_entry(text, tmp_path):
    if "subtasks" in json.loads(text):
        OPERATIONS["create_task"].args.model_validate_json(text)
    else:
        a_clients_entry(text, tmp_path)


def a_rubric(text, tmp_path):
    (file := tmp_path / "rubric.toml").write_text(text)
    assert len(prompts.rubric(tmp_path, [str(file)])[0]) == text.count("[[dimension]]")


def a_proxy(text, tmp_path):
    """Neither proxy is installed for the tests, so this holds them only to Afterchat's own port and limit."""
    assert re.findall(r"127\.0\.0\.1:(\d+)", text) == [str(DEFAULT_PORT)]
    assert all(int(size) * 1024**2 >= limits.FILE_BYTES for size in re.findall(r"client_max_body_size (\d+)m", text))


def the_layers(text, tmp_path):
    drawn = set(re.findall(r'(?:\["|, )(\w+)/', text))
    in_the_table = set(re.findall(r"`(\w+)/`", (ROOT / "docs/architecture.md").read_text())) - {"core"}
    packages = {one.parent.name for one in ROOT.glob("src/afterchat/*/__init__.py")}
    assert drawn | in_the_table == packages - {"demo"}


READERS = {
    "json": a_plan_or_a_clients_entry,
    "toml": a_rubric,
    "caddyfile": a_proxy,
    "nginx": a_proxy,
    "mermaid": the_layers,
}


@pytest.mark.parametrize(
    "block",
    [one for one in manual.blocks() if one.language not in ("sh", "console")],
    ids=lambda one: f"{one.page.stem}-{one.language}",
)
def test_every_other_block_has_a_reader_that_takes_it(block, tmp_path):
    assert block.language in READERS, "Make it a console or sh block, which is run, or add a reader for it."
    READERS[block.language](block.text, tmp_path)
