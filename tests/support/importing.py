"""Sources to import, and the command run in this process."""

import json

from click.testing import CliRunner

from afterchat.cli.top import afterchat
from afterchat.formats import recognition
from afterchat.formats.documents import File
from afterchat.formats.options import Options
from afterchat.schemas.imports import ImportReport


def read(content, name="export", **options):
    content = json.dumps(content, indent=2, ensure_ascii=False) if isinstance(content, dict | list) else content
    return recognition.read(content.encode() if isinstance(content, str) else content, name, Options(**options))


def read_folder(files, **options):
    return recognition.read_folder([File(path, text.encode()) for path, text in files.items()], Options(**options))


def by_id(backlog):
    return {record.id: record for record in backlog.records}


def edges(backlog):
    return {(link.id, link.relation, link.target) for link in backlog.links}


def save(top, files):
    for path, text in files.items():
        (top / path).parent.mkdir(parents=True, exist_ok=True)
        (top / path).write_text(text)
    return top


def issue(number, day=1, **fields):
    """An issue as `gh issue list --json` gives it, last changed on that day of one month."""
    plain = {"number": number, "title": f"Issue {number}", "body": "", "state": "OPEN"}
    empty = {"labels": [], "assignees": [], "comments": []}
    times = {"createdAt": "2026-03-01T00:00:00Z", "updatedAt": f"2026-03-{day:02}T00:00:00Z"}
    return plain | empty | times | {"url": f"https://github.com/acme/shop/issues/{number}"} | fields


def command(*words, exits=0):
    done = CliRunner().invoke(afterchat, list(words), catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.stderr if exits else done.stdout


def run(path, *options, project="SHOP", exits=0):
    return command("import", str(path), "-p", project, *options, exits=exits)


def bring(path, *options, project="SHOP"):
    """Imports it, having checked that a dry run writes nothing and foretells the report."""
    from afterchat.store.models import Head

    head = Head.objects.get().number
    preview = ImportReport.model_validate_json(run(path, "--json", "--dry-run", *options, project=project))
    assert Head.objects.get().number == head
    report = ImportReport.model_validate_json(run(path, "--json", *options, project=project))
    assert preview == report.model_copy(update={"dry_run": True, "import_number": None})
    return report
