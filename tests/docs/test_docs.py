import configparser
import plistlib
import re
import shlex

import pytest

from afterchat import config
from afterchat.ops.catalog import OPERATIONS
from afterchat.schemas.events import KINDS
from tests.docs import generate
from tests.support.processes import ROOT, afterchat, repository

pytestmark = pytest.mark.sqlite
PAGES = [ROOT / "README.md", ROOT / "AGENTS.md", *generate.DOCS.glob("*.md")]


def test_the_references_are_current():
    for path, text in generate.pages().items():
        assert path.read_text() == text, "Run scripts/generate."


def test_every_setting_operation_and_kind_of_event_is_documented():
    manual = "".join(page.read_text() for page in PAGES)
    assert [name for name in (*config.VARIABLES, *OPERATIONS, *KINDS) if f"`{name}`" not in manual] == []


def test_links_lead_to_files():
    for page in PAGES:
        for target in re.findall(r"\]\((?!https?:)([^)#]+)", re.sub("`[^`\n]*`", "", page.read_text())):
            assert (page.parent / target).exists(), f"{page.name}: {target}"


def test_the_readmes_session_prints_what_it_shows(unmade_store, tmp_path):
    shop = repository(tmp_path / "shop")
    newcomer = {"AFTERCHAT_EMBEDDINGS": "", "HOME": str(tmp_path), "XDG_CACHE_HOME": str(tmp_path)}
    [session] = re.findall(r"```console\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    for step in session.split("$ afterchat ")[1:]:
        command, _, shown = step.partition("\n")
        assert afterchat(*shlex.split(command), cwd=shop, env=newcomer).stdout == shown


def test_the_service_files_parse_and_start_a_command_that_exists(tmp_path):
    blocks = dict(re.findall(r"```(ini|xml)\n(.*?)```", (generate.DOCS / "runners.md").read_text(), re.DOTALL))
    (unit := configparser.ConfigParser(interpolation=None)).read_string(blocks["ini"])
    for command in (unit["Service"]["ExecStart"].split(), plistlib.loads(blocks["xml"].encode())["ProgramArguments"]):
        said = afterchat(*command[1:-1], tmp_path, env={"AFTERCHAT_HOME": str(tmp_path)}, exits=2).stderr
        assert "not enrolled" in said
