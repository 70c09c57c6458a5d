"""The web app in a real Chromium."""

import asyncio
import atexit
from contextlib import contextmanager
from functools import cache
from shutil import which

from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from tests.support.processes import QUIET_BROWSER, needs, serving

PAGES = (
    *("/", "/board", "/tasks", "/tasks/new", "/notes", "/notes/new", "/files", "/search", "/history", "/memory"),
    *("/workspaces", "/account", "/harness"),
    *(f"/settings/{tab}" for tab in ("projects", "people", "agents", "apps", "credentials", "runners")),
)
# The machine may be busy. How soon a change shows is measured in bench/.
expect.set_options(timeout=10_000)
_HOLD = """path => {
  const fetch = window.fetch;
  window.isHeld = new Promise((tell) => {
    window.fetch = async (address, options) => {
      const response = await fetch(address, options);
      if (!String(address).endsWith(path) || !options.headers["HX-Request"]) return response;
      window.fetch = fetch;
      await new Promise((resolve) => tell(void (window.letGo = resolve)));
      return response;
    };
  });
}"""


@cache
def _browser():
    """Start the one Chromium of this process, and return it with the event loop that drives it."""
    # The first is the same engine without a browser's windows, and takes half the time.
    program = needs(which("chromium-headless-shell") or which("chromium") or which("google-chrome"), "Chromium")
    playwright = sync_playwright().start()
    loop = asyncio.get_running_loop()
    atexit.register(playwright.stop)
    atexit.register(asyncio._set_running_loop, loop)
    return playwright.chromium.launch(executable_path=program, args=QUIET_BROWSER), loop


@contextmanager
def new_page(**options):
    """A page that shares no cookie, storage or cache with any other."""
    browser, loop = _browser()
    # Playwright leaves its loop marked as running, and Django refuses to work beside one. So it is only while needed.
    asyncio._set_running_loop(loop)
    try:
        with browser.new_context(**options) as context:
            yield context.new_page()
    finally:
        asyncio._set_running_loop(None)


@contextmanager
def chromium(url, link, **options):
    """A page that is signed in. It must throw nothing, break no policy, and ask nothing of any other server."""
    wrong = []
    usual = {
        "viewport": {"width": 1360, "height": 900},
        "permissions": ["clipboard-read", "clipboard-write"],
        # An endless animation would keep a core busy.
        "reduced_motion": "reduce",
    }
    with new_page(base_url=url, **usual | options) as page:
        page.on("pageerror", lambda error: wrong.append(str(error)))
        page.on("console", lambda said: "Content Security" in said.text and wrong.append(said.text))
        page.on("request", lambda request: request.url.startswith(url) or wrong.append(request.url))
        page.on("response", lambda response: response.status >= 500 and wrong.append(response.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else wrong.append(dialog.message))
        page.goto(link)
        yield page
    assert not wrong, wrong


@contextmanager
def looking(person, path, server=serving, **options):
    with server() as running, chromium(running.url, person.sign_in_link().link, **options) as page:
        page.goto(path)
        yield page


@contextmanager
def held_answer(page, path):
    """Send the form that has the focus. The server's answer for that path arrives only when the block has ended."""
    page.evaluate(_HOLD, path)
    page.keyboard.press("Control+Enter")
    page.evaluate("window.isHeld")
    yield
    page.evaluate("window.letGo()")


def copied(page):
    expect(page.locator("#toasts")).to_contain_text("Copied")
    return page.evaluate("navigator.clipboard.readText()")


def faults(page, only=None):
    options = {"resultTypes": ["violations"]} | ({"runOnly": [only]} if only else {})
    found = Axe().run(page, options=options).response["violations"]
    serious = [one for one in found if one["impact"] in ("serious", "critical")]
    return [(page.url, one["id"], one["nodes"][0]["html"][:200]) for one in serious]


def too_wide(page):
    is_wider = page.evaluate("document.documentElement.scrollWidth > document.documentElement.clientWidth")
    return [(page.url, f"too wide at {page.viewport_size['width']} px")] if is_wider else []
