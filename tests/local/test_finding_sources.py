import json

import pytest

from afterchat.formats.options import Options
from afterchat.local.sources import finding
from tests.support.importing import bring, run, save
from tests.support.old_repository import old_repository
from tests.support.processes import repository

RECORD = "# Use a table\n\n## Status\n\nAccepted\n\n## Decision\n\nCarts are rows.\n"
TASK = "---\nid: task-1\ntitle: One\nstatus: To Do\ncreated_date: 2025-01-02\n---\n"
ISSUE = '{"id": "bd-1", "title": "One", "status": "open"}\n'
BOXES = "- [ ] T001 Add the form\n- [x] T002 Add the table\n"


def summary(top, sources):
    """By each source's path: its records' kinds, or why it has none."""
    found = {}
    for source, backlog, error in finding.read_all(sources, Options()):
        kinds = [one.kind if one.type == "note" else "task" for one in backlog.records] if backlog is not None else None
        found[source.path.relative_to(top).as_posix()] = str(error) if error else kinds
    return found


def in_repository(tmp_path, files):
    top = save(repository(tmp_path / "shop", commit=False), files)
    return summary(top, finding.in_repository(top))


def in_folder(top, files):
    return summary(top, finding.at(save(top, files)).sources)


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        ({"services/pay/doc/adr/0001-a.md": RECORD}, {"services/pay/doc/adr": ["decision"]}),
        ({"doc/adr/0001-a.rst": "Use a table\n===========\n\nCarts are rows.\n"}, {"doc/adr": ["decision"]}),
        ({".adr-dir": "design/log\n", "design/log/one.md": "# Use a table\n"}, {"design/log": ["decision"]}),
        ({".adr-dir": ".", "1-table.md": "# Use a table\n", "README.md": "Words"}, {".": ["decision"]}),
        (
            {".log4brains.yml": "project:\n  adrFolder: ./why # all\n", "why/20200101-a.md": "# A\n"},
            {"why": ["decision"]},
        ),
        ({"docs/0001-a.md": RECORD, "docs/002-setup.md": "# Setup\n", "docs/a.md": "A"}, {"docs": ["decision"]}),
        ({"specs/001-email-templates/tasks.md": BOXES}, {"specs/001-email-templates/tasks.md": ["task"] * 2}),
        ({".gitignore": "TODO.md\n", "TODO.md": BOXES}, {"TODO.md": ["task"] * 2}),
        ({"backlog.config.yml": 'backlog_directory: "pm/work"\n', "pm/work/tasks/a.md": TASK}, {"pm/work": ["task"]}),
        ({"backlog/tasks/a.md": TASK, "backlog/decisions/b.md": RECORD}, {"backlog": ["decision", "task"]}),
        ({".beads/issues.jsonl": ISSUE, ".beads/README.md": "# Beads\n"}, {".beads/issues.jsonl": ["task"]}),
    ],
)
def test_a_source_is_found_in_its_place(tmp_path, files, expected):
    assert in_repository(tmp_path, files) == expected


def test_what_only_looks_like_a_source_is_none(tmp_path):
    files = dict.fromkeys(["node_modules/a/TODO.md", "vendor/a/TODO.md", ".specify/templates/tasks.md"], BOXES)
    files |= dict.fromkeys(["tests/adr/0001-a.md", "examples/adr/0001-a.md", "src/decisions/README.md"], RECORD)
    files |= dict.fromkeys(["README.md", "AGENTS.md", "CLAUDE.md", "docs/guide/tasks.md", "ignored/TODO.md"], BOXES)
    files |= {"docs/tasks.md": "# Background tasks\n\nCelery runs them.\n", "memory.json": '{"size": 1}'}
    files |= {"tasks.json": '{"version": "2.0.0", "tasks": [{"label": "build", "command": "make"}]}'}
    assert in_repository(tmp_path, files | {".gitignore": "ignored\n"}) == {}


def test_neither_a_setting_nor_a_link_leads_out_of_the_repository(tmp_path):
    save(tmp_path, {"private/0001-a.md": RECORD})
    (repository(tmp_path / "shop", commit=False) / "TODO.md").symlink_to(tmp_path / "private/0001-a.md")
    settings = {".adr-dir": "../private", "backlog.config.yml": f"backlog_directory: {tmp_path / 'private'}"}
    top = save(tmp_path / "shop", settings)
    [(path, reason)] = summary(top, finding.in_repository(top)).items()
    assert path == "TODO.md" and "leaves the folder" in reason


@pytest.mark.parametrize(("database", "options"), [("embeddeddolt/a", "--include-memories -o"), ("beads.db", "-o")])
def test_beads_without_an_export_names_the_command(tmp_path, database, options):
    files = {".beads/README.md": "# Beads\n", f".beads/{database}": "", "README.md": "Words", "AGENTS.md": "Use bd."}
    [reason] = in_folder(tmp_path, files).values()
    assert f"`bd export {options} " in reason
    assert in_folder(tmp_path / ".beads", {}) == {".": reason}


def test_obsidians_templates_are_not_notes(tmp_path):
    files = {".obsidian/templates.json": '{"folder": "Meta/forms/"}', "Meta/Forms/TODO.md": BOXES, "Meta/a.md": "A"}
    files[".obsidian/plugins/templater-obsidian/data.json"] = '{"templates_folder": "Scripts"}'
    assert in_folder(tmp_path, files | {"Scripts/day.md": "<% tp.date.now() %>"}) == {".": ["note"]}
    assert in_folder(tmp_path / "Meta", {}) == {".": ["note"]}


def test_a_folder_of_notes_gives_each_file_once(tmp_path):
    files = {"idea.md": "See [[0001-a]].", "adr/0001-a.md": RECORD, "TODO.md": BOXES, "backlog/tasks/a.md": TASK}
    found = in_folder(tmp_path, files | {"sheet.csv": "Title,Status\nOne,Done\n", "package.json": "{}"})
    assert found == {"backlog": ["task"], "TODO.md": ["task"] * 2, "sheet.csv": ["task"], ".": ["decision", "note"]}


@pytest.mark.sqlite
def test_a_repository_is_one_import_with_one_report(owner, tmp_path):
    shop = old_repository(tmp_path / "shop")
    report = json.loads(run(shop, "--json"))
    assert [(one["tasks"], one["notes"]) for one in report["sources"]] == [(0, 6), (3, 0)]
    assert (report["tasks"], report["notes"]) == (3, 6)
    assert "not read: 1" in report["notices"][-1]
    assert bring(shop / "docs").notes == 1
