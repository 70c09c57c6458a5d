"""The manual's prose: what it names exists, and what exists is named."""

import re
from functools import cache

import click
import pytest

from afterchat import config
from afterchat.catalog import OPERATIONS
from afterchat.cli import top
from tests.docs import command_lines, generate, manual, operations_page
from tests.support.processes import ROOT

pytestmark = pytest.mark.sqlite
each_page = pytest.mark.parametrize("page", manual.WRITTEN, ids=lambda page: page.stem)
# Of other programs, or of a made-up project.
FOREIGN = {"HF_HOME", "HF_ENDPOINT", "HF_HUB_OFFLINE", "private_key_jwt", "parent_task_id", "src/app.py", "DB_PASSWORD"}


@cache
def words_in(*patterns):
    files = (file for pattern in patterns for file in ROOT.glob(pattern))
    return {word for file in files for word in re.findall(r"--[a-z-]+|\w+", file.read_text())}


def test_the_references_are_current():
    for path, text in generate.pages().items():
        assert path.read_text() == text, "Run scripts/generate."


def test_the_written_pages_stay_within_their_budget():
    texts = [page.read_text() for page in manual.PAGES if page.name != "AGENTS.md"]
    words = sum(len(text.split()) for text in texts if not text.startswith(generate.NOTICE))
    assert words <= 22_000, 'Shorten a page, or move details as "To change the manual" in AGENTS.md says.'


def test_every_operation_is_listed_once_as_public_or_internal():
    listed = operations_page.public_names() + operations_page.internal_names()
    assert sorted(listed) == sorted(OPERATIONS), "Name it in tests/docs/operations_page.py."


def test_every_setting_is_documented():
    named = {span for page in manual.PAGES for span in manual.spans(page)}
    assert [name for name in config.VARIABLES if name not in named] == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in manual.PAGES[1:] if f"]({page.relative_to(ROOT)}" not in readme] == []


@each_page
def test_links_lead_to_files_and_headings(page):
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", re.sub("`[^`]*`", "", manual.prose(page))):
        assert (file := page.parent / target if target else page).exists(), target
        assert not anchor or anchor in manual.anchors(file), f"{target}#{anchor}"


@each_page
def test_every_setting_that_is_named_is_one_that_is_read(page):
    named = set(re.findall(r"AFTERCHAT_[A-Z_]*[A-Z]\b", page.read_text()))
    of_the_tests = {word for word in words_in("scripts/*", ".ci/run") if word.startswith("AFTERCHAT_TEST_")}
    # The harness sets this one for its roles.
    assert named - {*config.VARIABLES, *of_the_tests, "AFTERCHAT_HARNESS_TASK"} == set()


@each_page
def test_every_command_in_a_sentence_is_one_that_exists(page):
    faults = []
    for span in manual.spans(page):
        words = span.split()
        if words[0] in top.afterchat.commands and len(words) > 1:
            span = f"afterchat {span}"
        for line in re.findall(r"(?:^|\$\()(afterchat [^)]*)", span):
            try:
                command_lines.parse(command_lines.calls_in(line)[0], is_whole=False)
            except click.UsageError as error:
                faults.append(f"{line}: {error.format_message()}")
    assert faults == []


@each_page
def test_every_flag_and_name_in_a_sentence_is_in_the_code(page):
    flags = {flag for command in command_lines.every_command() for flag in command_lines.flags_of(command)}
    flags |= words_in("bench/**/*.py", "tests/conftest.py", "scripts/*")
    names = words_in("src/**/*.py", "compose.yaml", "tests/support/processes.py", "tests/conftest.py") | FOREIGN
    spans = manual.spans(page)
    named = [found[0] for span in spans if (found := re.match(r"--[a-z-]+|[A-Za-z]+(_[A-Za-z]+)+$", span))]
    assert [name for name in named if name not in (flags if name[0] == "-" else names)] == []


@each_page
def test_every_module_that_is_named_exists(page):
    for path in (span for span in manual.spans(page) if re.fullmatch(r"[a-z_/]+\.py", span) and span not in FOREIGN):
        assert (ROOT / path).exists() or (ROOT / "src/afterchat" / path).exists(), path
    for module, arguments in re.findall(r"python -m ([\w.]+)([^`\n]*)", page.read_text()):
        path = ROOT / module.replace(".", "/")
        source = (path / "__main__.py" if path.is_dir() else path.with_suffix(".py")).read_text()
        assert [flag for flag in re.findall("--[a-z-]+", arguments) if f'"{flag}"' not in source] == []


@pytest.mark.parametrize("line", ["tsak add", "task ad", "decision Why --wyh not", "connect emacs", "init A B"])
def test_a_wrong_command_would_be_noticed(line):
    with pytest.raises(click.UsageError):
        command_lines.parse(line.split(), is_whole=False)
