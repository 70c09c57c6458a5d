"""Writing to the standard streams, as what they are: a terminal or a pipe."""

import sys

import click

from afterchat.text.controls import harmless


def echo(text: str, *, err: bool = False, nl: bool = True) -> None:
    # Without color=True, click would drop whatever looks like a colour code from a pipe.
    click.echo(harmless(text) if (sys.stderr if err else sys.stdout).isatty() else text, err=err, nl=nl, color=True)
