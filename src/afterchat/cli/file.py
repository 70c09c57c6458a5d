import json
import os
import sys
from pathlib import Path
from typing import Any

import click

from afterchat.cli import base, options, output, records
from afterchat.cli.base import Group, ask, caller, run, store
from afterchat.cli.flags import shared
from afterchat.cli.serving import at_the_server

_ref = options.ref_argument("ref", "file")


@click.group(cls=Group)
def file() -> None:
    """Store, read and download files, such as logs and documents."""


@file.command(runs="create_file")
@click.argument("source", type=click.Path(readable=False, allow_dash=True))
@click.option("--name", help="The name to store. Default: the source's name.")
@base.options(options.project, options.tags, options.link)
@click.option("--encoding", help="The text's encoding, such as cp1251, if the guess is wrong.")
@click.option("--no-wait", is_flag=True, help="Leave a large file's indexing to a running server, or to `reindex`.")
def add(source: str, no_wait: bool, **arguments: Any) -> None:
    """Store a file. SOURCE is a path, a URL, an archive's member (SHOP-F4:logs/a.log), or - for standard input.

    From a workspace, SOURCE is a file (WS-2:a.py), a command's output (WS-2.5) or the transcript (WS-2).

    Storing the same bytes under the same name again returns the first file.
    """
    from afterchat.schemas.records import Saved

    saved = _store(source, arguments)
    if not no_wait and (saved.file.text == "pending" or saved.file.indexed_size < saved.file.text_size):
        output.echo(f"{saved.ref} is stored. Stopping now only leaves it to be indexed later.", err=True)
        with output.operation_progress():
            ask("reindex", {"file": saved.ref})
        now = base.get_fields(saved.ref)
        saved = Saved(**saved.model_dump() | {name: now[name] for name in ("file", "media_type")})
    output.show(saved)


def _store(source: str, arguments: dict[str, Any]) -> Any:
    from afterchat.domain import citations, workspace_refs
    from afterchat.local import files

    if source.lower().startswith(("http://", "https://")):
        return ask("create_file", {"url": source, **arguments})
    if (citations.parse(source) or workspace_refs.parse(source)) and not os.path.lexists(source):
        return ask("create_file", {"source": source, **arguments})
    if source == "-":
        with files.streaming(sys.stdin.buffer) as upload:
            return store().upload(caller(writes=True), arguments, upload)

    def send(question: str | None) -> Any:
        with files.any_file(source) as upload:
            return store().upload(caller(writes=True, question=question), arguments, upload)

    return base.with_consent(send)


@file.command("list")
@base.options(options.project, options.tags, options.limit, options.cursor)
@options.word("-s", "--status", among=("open", "deleted", "all"))
def list_(**arguments: Any) -> None:
    """List files, newest first."""
    run("list_items", {"type": "file", **arguments})


@file.command(runs="read_file")
@_ref
@options.lines
@click.option("--pages", metavar="RANGE", help="Pages, slides or sheets: 3, 3-5, or a sheet's name.")
@click.option(
    "-f", "--find", metavar="TEXT", help="Only lines with this text. Case is ignored unless TEXT is all capitals."
)
@options.cursor
def read(**arguments: Any) -> None:
    """Read a file, an archive's member or a citation.

    An archive (SHOP-F4) or a folder in it (SHOP-F4:logs/) is listed, and --find searches all its members.
    """
    run("read_file", arguments)


@file.command()
@_ref
@click.argument("target", required=False, type=click.Path(readable=False, allow_dash=True))
@click.option("--force", is_flag=True, help="Overwrite the target.")
def download(ref: str, target: str | None, force: bool) -> None:
    """Write the bytes of a file or a member to TARGET: a path, a folder, or - for standard output.

    The default is this folder.
    """
    import shutil

    from afterchat.local import files

    with store().download(caller(writes=False), ref) as found:
        if target != "-":
            path = files.write_copy(found.path, Path(target or "."), found.name, overwrite=force)
            output.echo(json.dumps({"path": str(path)}) if shared("json") else str(path))
            return
        stream = found.path.open("rb")
    with stream:
        shutil.copyfileobj(stream, sys.stdout.buffer)


@file.command()
@_ref
@click.option("--server", metavar="URL", help="Default: where it was last served.")
def url(ref: str, server: str | None) -> None:
    """Print a link that downloads a file from `afterchat serve` without a token, for 15 minutes."""
    link = ask("sign_download", {"ref": ref})
    link.url = at_the_server(link.url, server)
    output.show(link)


@file.command(runs="update_file")
@_ref
@click.option("--name", help="The new name.")
@base.options(options.tags, options.untag, options.link, options.unlink)
def edit(**arguments: Any) -> None:
    """Rename, tag or link a file. If REF is a citation, the records in --link cite it."""
    run("update_file", arguments)


records.add_deleting(file, "file")
