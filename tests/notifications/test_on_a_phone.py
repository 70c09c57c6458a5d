"""Following the links that notifications carry, on a phone."""

from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from tests.support.cast import off_the_loop
from tests.support.inbox import told
from tests.support.pages import faults, looking, too_wide
from tests.support.workspaces import pretended_runner

pytestmark = pytest.mark.sqlite
PHONE = {"viewport": {"width": 360, "height": 640}, "has_touch": True, "is_mobile": True}
LONG = "A paragraph that fills some lines of a small screen, as an agent writes them.\n\n" * 20
PASSWORD = "a long enough phrase"
FINGER_PX = 44
# Safari zooms in on a field with smaller text.
_SMALL_FIELDS = """() => [...document.querySelectorAll("input:not([type=hidden], [type=checkbox]), select, textarea")]
  .filter((one) => parseFloat(getComputedStyle(one).fontSize) < 16).map((one) => one.outerHTML)"""


def links_told():
    return {
        (item["kind"], item["ref"]): urlsplit(item["url"])._replace(scheme="", netloc="").geturl() for item in told()
    }


def follow(page, link):
    # From the same page, a browser would only move to the link's fragment.
    page.goto("about:blank")
    page.goto(link)


def at_hand(control):
    """Check that the control can be used at once: without scrolling or zooming, and with a finger."""
    expect(control).to_be_in_viewport(ratio=1)
    box = control.bounding_box()
    assert min(box["width"], box["height"]) >= FINGER_PX, (control, box)
    assert too_wide(control.page) + control.page.evaluate(_SMALL_FIELDS) == []
    return control


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


def test_each_link_leads_to_its_control_and_says_when_the_matter_is_settled(owner, codex):
    owner.add_channel(command="exit 0")
    judged = owner.task("Judged", context=LONG, acceptance=["Fast", "Right"], needs_review=True)
    codex.start_work(task=judged)
    codex.finish_work(outcome="completed", summary=LONG)
    question = codex.note("Which port?", body=LONG, kind="question")
    parked = owner.task("Parked", context=LONG)
    night = owner.start_night(project="SHOP", refs=[parked], takes_unassigned=True, key="a" * 32).number
    run = owner.dispatch_task(task=parked, night=night, key="b" * 32, builder="builder").number
    owner.stop_harness(run=run, why="failed", detail="No key", night=night)
    links = links_told()
    with looking(owner, "/", **PHONE) as page:
        page.context.clear_cookies()
        follow(page, links["question", question])
        expect(page.locator("h1")).to_have_text("Sign in")
        page.goto(owner.sign_in_link().link)
        at_hand(page.get_by_label("Your answer")).fill("8000")
        at_hand(button(page, "Answer")).tap()
        expect(page.locator("#replaced")).to_contain_text("8000")
        follow(page, links["question", question])
        expect(page.locator("#replaced")).to_be_in_viewport()

        token = page.get_attribute("#app", "data-csrf")
        page.request.post(
            "/account/password", form={"password": PASSWORD, "again": PASSWORD, "csrfmiddlewaretoken": token}
        )
        page.context.clear_cookies()
        follow(page, links["review", judged])
        at_hand(page.get_by_label("Name")).fill("owner")
        at_hand(page.get_by_label("Password")).fill(PASSWORD)
        at_hand(button(page, "Sign in")).tap()
        at_hand(page.locator(".verdicts .tick").first)
        at_hand(button(page, "Accept")).tap()
        expect(page.locator("#notified")).to_contain_text("no longer waits for a review. Its status is now Done")
        expect(page.locator("#notified")).to_be_in_viewport()

        follow(page, links["stop", parked])
        assert faults(page) == []
        at_hand(page.get_by_role("link", name="Try again…")).tap()
        at_hand(button(page, "Try again")).tap()
        expect(page.locator("#toasts")).to_contain_text("is released")
        for label in ("Status", "Priority", "Assignee"):
            at_hand(page.get_by_label(label, exact=True))
        at_hand(page.get_by_label("Assign it to codex")).tap()
        expect(page.get_by_label("Assign it to codex")).to_have_attribute("aria-pressed", "true")
        follow(page, links["stop", parked])
        expect(page.locator("#notified")).to_contain_text("no longer parked")
        expect(page.locator("#notified")).to_be_in_viewport()


def test_the_link_of_a_held_command_shows_that_one_and_then_who_decided(owner, codex):
    owner.add_channel(command="exit 0")
    owner.grant_agent(name="codex", exec=True)
    owner.configure_workspaces(ask="deploy")
    with pretended_runner():
        workspace = codex.create_workspace(project="SHOP").ref
        for command in ("deploy one", "deploy two"):
            codex.exec(workspace=workspace, command=command, wait_s=0)
    with looking(owner, "/", **PHONE) as page:
        follow(page, off_the_loop(links_told)["held", "WS-1.2"])
        expect(page.locator(".slip pre")).to_have_text(["deploy two"])
        at_hand(button(page, "Approve"))
        at_hand(button(page, "Refuse")).tap()
        expect(page.locator("#notified")).to_contain_text("owner refused the command WS-1.2")
        page.get_by_role("link", name="1 other command waits").tap()
        expect(page.locator(".slip pre")).to_have_text(["deploy one"])
