import os
import sys
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from afterchat import config
from afterchat.cli.base import Command
from afterchat.config import DEFAULT_PORT


@click.command(cls=Command)
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on. Traffic is not encrypted."
)
@click.option(
    "--port",
    default=DEFAULT_PORT,
    show_default=True,
    type=click.IntRange(0, 65535),
    help="The port to listen on. 0 picks a free one.",
)
@click.option(
    "--public-url",
    metavar="URL",
    help="The address of the proxy or tunnel. Only this name and localhost are then served.",
)
@click.option("--no-runner", is_flag=True, help="Host no workspaces on this machine.")
@click.option(
    "--drain",
    default=0.0,
    type=click.FloatRange(0, 3600),
    metavar="SECONDS",
    help="After SIGTERM, keep serving this long while /readyz answers 503, then let calls finish.",
)
@click.option("--demo", is_flag=True, help="Serve a throwaway store with a made-up project, and leave yours alone.")
def serve(demo: bool, **how: Any) -> None:
    """Serve the web app, MCP and the JSON API over HTTP, and host workspaces. Every call needs a token."""
    from afterchat.demo import thrown_away

    with thrown_away() if demo else nullcontext() as folder:
        _serve(**how, demo=folder)


def _serve(host: str, port: int, public_url: str | None, no_runner: bool, drain: float, demo: Path | None) -> None:
    from afterchat.content.addresses import is_loopback
    from afterchat.ops import gateway

    if public_url:
        os.environ["AFTERCHAT_PUBLIC_URL"] = public_url
    public = config.public_url()
    config.preview_url()
    config.rate_limit()
    gateway.open_for_the_web()
    from afterchat.serving import app

    with app.listen(host, port) as listener:
        address, port = listener.getsockname()[:2]
        url = f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"
        store = "PostgreSQL" if config.database_url() else config.home()
        if demo:
            _fill_demo(demo, has_runner=not no_runner)
            store = "a demo, which is thrown away"
        click.echo(f"Afterchat is serving at {url} (store: {store}). Ctrl+C stops it.")
        if public:
            click.echo(f"Its public address is {public} and MCP is at {public}/mcp")
        if not (public.startswith("https:") or is_loopback(urlsplit(public).hostname if public else address)):
            click.echo("Other machines can reach it. It speaks plain HTTP, so put HTTPS in front to protect tokens.")
        here = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("[::]", "[::1]")
        _welcome(public or here, is_demo=bool(demo))
        with suppress(KeyboardInterrupt):
            app.serve(listener, runner_calls=None if no_runner else here, drain_s=drain)


def _fill_demo(folder: Path, *, has_runner: bool) -> None:
    from django.conf import settings

    from afterchat.demo import story

    # Cookies take no notice of ports, so signing in here would sign out of the user's own server.
    settings.SESSION_COOKIE_NAME, settings.CSRF_COOKIE_NAME = "demo_session", "demo_csrf"
    settings.IS_DEMO = True
    click.echo("Filling a demo store. This takes a few seconds.", err=True)
    story.fill(folder)
    if has_runner:
        story.go_on_in_a_workspace()


def _welcome(url: str, *, is_demo: bool) -> None:
    from afterchat.domain.caller import OWNER, Caller
    from afterchat.ops import gateway
    from afterchat.ops.actors import identity

    # Under systemd or in a container the output is a log, and at a public address any reader of it could sign in.
    is_logged = bool(config.public_url()) and not sys.stdout.isatty()
    with gateway.using_store():
        if is_logged:
            click.echo("To sign in, run `afterchat user link` on this machine. It prints a link.")
        elif path := identity.first_sign_in_path():
            click.echo(f"Sign in as the owner, within an hour. The link works once:\n  {url}{path}")
        else:
            click.echo("To sign in from another browser, `afterchat user link` prints a link.")
    projects = gateway.call(Caller(OWNER, "cli"), "list_items", {"type": "project", "limit": 1}).model_dump()["total"]
    # GLOBAL is always there.
    if not is_demo and projects == 1:
        click.echo(_first_steps(url))
    elif not is_demo and not config.last_address_file().exists():
        click.echo(f"MCP over HTTP is at {url}/mcp\nClients on this machine work without this server.")
    with suppress(OSError):  # With PostgreSQL, nothing else needs the folder.
        config.home().mkdir(mode=0o700, parents=True, exist_ok=True)
        config.last_address_file().write_text(url)


def at_the_server(link: str, server: str | None = None) -> str:
    """Make a link absolute. A local store gives only its path."""
    if not (server or link.startswith("/")):
        return link
    server = server or config.served_at()
    return (server or f"http://127.0.0.1:{DEFAULT_PORT}").rstrip("/") + urlsplit(link).path


def _first_steps(url: str) -> str:
    from afterchat.system import shell

    script = Path(sys.argv[0]).absolute()
    command = shell.for_any([sys.executable, "-m", "afterchat"] if script.suffix == ".py" else [str(script)])
    settings = " and ".join(config.store_variables())
    reminder = f"\nGive each of these commands the same {settings} as this one has.\n" if settings else ""
    return f"""
Next, in another terminal:

1. In a git repository's folder, create its project, import what it has, and connect your AI clients:
     {command} init

2. Start a new chat there. Say to the model: "Save what we decide today as notes and tasks."

Any other MCP client takes the command `{command} mcp`, as in:
     claude mcp add afterchat -- {command} mcp
Or give it this address:
     {url}/mcp
A client with OAuth then sends you to a page to choose its projects.
For a client without OAuth, this prints a token:
     {command} agent add NAME --write KEY
{reminder}"""
