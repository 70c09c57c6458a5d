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


def run(path, *options, project="SHOP", exits=0):
    done = CliRunner().invoke(afterchat, ["import", str(path), "-p", project, *options], catch_exceptions=False)
    assert done.exit_code == exits, done.output
    return done.stderr if exits else done.stdout


def bring(path, *options, project="SHOP"):
    """Imports it, having checked that a dry run writes nothing and foretells the report."""
    from afterchat.store.models import Head

    head = Head.objects.get().number
    preview = ImportReport.model_validate_json(run(path, "--json", "--dry-run", *options, project=project))
    assert Head.objects.get().number == head
    report = ImportReport.model_validate_json(run(path, "--json", *options, project=project))
    assert preview == report.model_copy(update={"dry_run": True, "import_number": None})
    return report
