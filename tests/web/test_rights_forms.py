"""A form shows the rights that are in force, and saves those that it shows."""

import pytest
from playwright.sync_api import expect

from afterchat.store.models import Grant
from tests.support.cast import Actor
from tests.support.pages import faults, looking
from tests.support.processes import serving
from tests.support.signing_in import browser, form_on

pytestmark = pytest.mark.sqlite
BOT = "/account/agents/bot"


@pytest.fixture
def server(owner):
    with serving("--no-runner") as server:
        yield server


def save(person, path, **changes):
    form = form_on(person.get(path), path, hidden=True) | changes
    assert person.submit(path, **{name: value for name, value in form.items() if value}).status_code == 302


def readable():
    return Actor("bot").listed(type="project")


def test_an_agent_reads_nothing_that_is_not_ticked(owner):
    with looking(owner, "/settings/agents") as page:
        page.get_by_label("Name").fill("bot")
        page.get_by_label("Writes to").select_option("FARM")
        page.get_by_role("button", name="Add agent").click()
        expect(page.get_by_text("It writes to FARM; reads everything.")).to_be_visible()
        page.goto(BOT)
        page.get_by_label("Write to FARM").uncheck()
        page.get_by_label("Write to SHOP").check()
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#row-bot")).to_contain_text("Writes to SHOP")
        page.goto(BOT)
        page.get_by_label("Read every project").uncheck()
        expect(page.get_by_label("Read FARM")).not_to_be_checked()
        assert faults(page) == []
        page.get_by_role("button", name="Save").click()
        expect(page.locator("#row-bot")).to_contain_text("reads SHOP, GLOBAL")
    assert readable() == ["GLOBAL", "SHOP"]


def test_a_new_agent_can_be_kept_to_its_project(server, owner):
    with browser(server, owner) as person:
        assert "reads FARM, GLOBAL" in person.submit("/settings/agents", name="bot", write="FARM", reads="written").text
    assert readable() == ["FARM", "GLOBAL"]


def test_reading_that_is_kept_by_name_is_shown_and_can_be_unticked(server, owner):
    owner.new_agent("bot", write="SHOP", read="FARM", read_all=True)
    with browser(server, owner) as person:
        assert form_on(person.get(BOT), BOT) == {"read_all": ["on"], "read": ["FARM"], "write": ["SHOP"]}
        save(person, BOT, read_all=None, read=None)
    assert readable() == ["GLOBAL", "SHOP"]


def test_the_owner_sees_anothers_agent_within_that_persons_rights(server, owner):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    ada.add_credential(name="github", env="TOKEN", secret="a secret")
    ada.new_agent("bot", write="SHOP", exec=True, credentials="github")
    # The release left an agent its grant when its person lost the right.
    Grant.objects.filter(actor__name="ada").update(writes=False)
    with browser(server, owner) as person:
        page = person.get(BOT)
        assert form_on(page, BOT) == {"read_all": ["on"], "exec": ["on"]}
        assert "that ada can read" in page.text and "allowed github" in page.text and "Read FARM" not in page.text
        save(person, BOT, exec=None)
    [bot] = owner.list_agents().agents
    assert (bot.write, bot.exec, bot.credentials) == ([], False, ["github"])


def test_a_role_is_offered_withdrawn_declined_and_accepted(server, owner):
    ada, bo = owner.new_person("ada", admin="SHOP"), owner.new_person("bo")
    with browser(server, ada) as admin, browser(server, bo) as person:
        for answer in (
            lambda: admin.submit("/settings/people/bo", withdraw="SHOP"),
            lambda: person.submit("/settings/people", project="SHOP", decline="yes"),
            lambda: person.submit("/settings/people", project="SHOP", accept="yes"),
        ):
            admin.submit("/settings/people", name="bo", role="writer", project="SHOP", grant="yes")
            assert "Writer of SHOP" in admin.get("/settings/people/bo").text
            for path in ("/", "/settings/people"):
                assert "Writer, offered by ada" in person.get(path, headers={"Accept": "text/html"}).text
            assert bo.listed(type="project") == ["GLOBAL"]
            assert answer().status_code == 302
            assert bo.list_offers().offers == []
    assert bo.list_users().users[0].roles == {"SHOP": "writer"}
