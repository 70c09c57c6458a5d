import click

from afterchat.cli import output
from afterchat.cli.base import Command
from afterchat.cli.import_words import Following, following_options
from afterchat.errors import Unavailable
from afterchat.messages import say


@click.command(cls=Command)
@click.argument("repository", metavar="[OWNER/REPO]", required=False)
@click.option("-p", "--project", metavar="KEY", help="Created if there is none. Default: this repository's project.")
@click.option("--dry-run", is_flag=True, help="Report what would be imported, and write nothing.")
@following_options
def github(repository: str | None, project: str | None, dry_run: bool, prefer: str | None, drop_missing: bool) -> None:
    """Import a GitHub repository's issues and their comments, through your `gh`.

    The default is the repository that `gh` uses in this folder. Run it again to pick up the changes on GitHub.
    Nothing is written to GitHub.
    """
    from afterchat.cli import import_resuming
    from afterchat.cli.importing import import_backlog
    from afterchat.local import git, github_issues

    backlog = github_issues.read(repository)
    following = Following(prefer, drop_missing)
    target = f"github {repository or git.top_of(git.here())}"
    try:
        with import_resuming.attempt(target, project, dry_run=dry_run) as attempt:
            report = import_backlog(backlog, project, None, attempt.import_id, following, dry_run=dry_run)
    except Unavailable as error:
        if dry_run:
            raise
        raise Unavailable(say("{} Run the import again to add what is missing.", error)) from None
    report.notices += attempt.notices
    output.show(report)
