import json

import click
from click.shell_completion import get_completion_class

from afterchat.cli import options, output
from afterchat.cli.base import Command, ask, get_fields, run
from afterchat.domain import limits
from afterchat.errors import Invalid


@click.command(cls=Command)
@click.argument("ref")
@click.option("--secrets", is_flag=True, help="REF is a project, or all. Mask every recognised token in it.")
def purge(ref: str, secrets: bool) -> None:
    """Permanently erase a task, a note, a file, a comment or a commit's message.

    Only a person who is the project's admin may do this. The reply lists the copies that a purge cannot reach.
    """
    if secrets:
        question = f"Mask the tokens in {ref}'s texts and history, and erase logs that have one? This cannot be undone."
        run("purge", {"ref": ref, "secrets": True}, question=question)
        return
    target = get_fields(ref)
    words = (target.get("title") or target.get("text", ""))[:80]
    run("purge", {"ref": ref}, question=f"Erase {target['ref']} {words!r} and its past? This cannot be undone.")


@click.command(cls=Command)
@click.option("--afresh", is_flag=True, help="Rebuild everything: the text of uncited files, commits and embeddings.")
def reindex(afresh: bool) -> None:
    """Check and complete the search indexes, downloading the model if needed.

    This rebuilds what is wrong or missing, and deletes the embeddings of earlier models. It indexes all commits of
    this checkout, and of the other known clones on this machine.
    """
    with output.operation_progress():
        result = ask("reindex", {"afresh": afresh})
    output.show(result)


@click.command(cls=Command)
@click.argument("operation")
@click.argument("arguments", metavar="[JSON]", default="{}")
def call(operation: str, arguments: str) -> None:
    """Run any operation of the JSON API, and print its result as JSON.

    A JSON of - reads standard input.
    """
    click.get_current_context().meta["afterchat.json"] = True
    try:
        given = json.loads(options.read_stdin(limits.REQUEST_BYTES) if arguments == "-" else arguments)
    except (ValueError, RecursionError) as error:
        raise Invalid(f"""The arguments are not JSON: {error}. Write them like '{{"query": "port"}}'.""") from None
    if not isinstance(given, dict):
        raise Invalid("The arguments must be one JSON object.")
    run(operation, given)


@click.command(cls=Command)
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands and refs.

    For bash, put this in ~/.bashrc: eval "$(afterchat completion bash)"
    """
    completer = get_completion_class(shell)
    assert completer is not None
    root = click.get_current_context().find_root().command
    click.echo(completer(root, {}, "afterchat", "_AFTERCHAT_COMPLETE").source())
