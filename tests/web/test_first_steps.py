"""Setting a store up: what the pages notice, and what they ask of a new person."""

import pytest
from playwright.sync_api import expect

from tests.support.cast import Actor
from tests.support.pages import chromium, faults
from tests.support.processes import afterchat, repository, serving
from tests.support.runners import Laptop
from tests.support.signing_in import App, browser
from tests.support.workspaces import Shell, pretended_runner

pytestmark = pytest.mark.sqlite


def test_the_pages_notice_a_project_an_app_and_a_runner(store, tmp_path):
    owner = Actor("owner", consent="terminal")
    with (
        serving("--no-runner") as server,
        browser(server, owner) as person,
        chromium(server.url, owner.sign_in_link().link) as page,
    ):
        command = page.locator("#in-a-repository pre")
        expect(command).to_have_text("afterchat init")
        owner.create_project(key="SHOP")
        expect(command).to_have_text("afterchat init SHOP")
        afterchat(*command.inner_text().split()[1:], cwd=repository(tmp_path / "shop"))
        expect(page.locator("#in-a-repository")).to_contain_text("SHOP has its repository")
        app = App(server)
        tokens = app.connect(person)
        expect(page.locator("#so-far")).to_contain_text("Connected app")
        assert not faults(page)

        assert "Disconnected" not in person.get("/settings/apps").text
        app.post("/oauth/revoke", data={"client_id": app.client_id, "token": tokens["refresh_token"]})
        assert "Disconnected" in person.get("/settings/apps").text
        assert "signed out" in owner.text("list_agents")
        app.connect(person)
        assert "Disconnected" not in person.get("/settings/apps").text

        page.goto("/settings/runners")
        page.get_by_label("Name", exact=True).fill("laptop")
        page.get_by_role("button", name="Get its command").click()
        arguments = page.locator(".slip pre").inner_text().split()[3:]
        owner.enroll_runner(name="other")
        expect(page.locator("#rows .stamp")).to_have_text(["Waiting for the machine"] * 2)
        expect(page.locator(".slip pre")).to_contain_text(arguments[-1])
        with Laptop(tmp_path / "laptop").start(*arguments, "--executor", "native") as runner:
            try:
                expect(page.locator("#rows .stamp.good")).to_have_text("Online", timeout=60_000)
                expect(page.locator(".slip")).to_have_count(0)
            finally:
                runner.terminate()


def test_an_invited_person_is_asked_for_a_password_and_the_owner_decides_on_their_command(owner):
    ada = owner.new_person("ada", writer="SHOP", exec=True)
    helper = ada.new_agent("helper", write="SHOP", exec=True)
    owner.configure_workspaces(ask="deploy")
    with serving("--no-runner") as server, pretended_runner():
        with chromium(server.url, ada.sign_in_link().link) as page:
            expect(page.locator("#no-password")).to_contain_text("Choose a password now")
            page.get_by_role("link", name="Sign out").click()
            expect(page.locator("main")).to_contain_text("you cannot sign in until the owner")
            page.get_by_role("link", name="Set a password first").click()
            for name in ("password", "again"):
                page.locator(f"[name={name}]").fill("a long enough kettle")
            page.get_by_role("button", name="Set password").click()
            expect(page.locator("#toasts")).to_contain_text("Your password is set")
            expect(page.locator("#no-password")).to_have_count(0)

        held = Shell(helper).run("deploy", wait_s=0).ref
        with chromium(server.url, owner.sign_in_link().link) as page:
            page.get_by_role("link", name="May this command run?").click()
            expect(page.locator("main")).to_contain_text("This is ada's workspace")
            page.get_by_role("button", name="Refuse").click()
            expect(page.locator("#decisions li")).to_have_count(2)
        with browser(server, owner.new_person("bob", writer="SHOP")) as bob:
            assert bob.get(f"/r/{held}").status_code == 404
            assert "You have no password yet" in bob.get("/board").text


def test_an_emptied_setting_is_cleared_or_refused(owner):
    owner.update_project(key="SHOP", name="The shop", verify="make test")
    filled = {"name": "The shop", "verify_minutes": "10", "idle_hours": "2"}
    with serving("--no-runner") as server, browser(server, owner) as person:
        for name in filled:
            answer = person.submit("/settings/projects/SHOP", **filled | {name: " "})
            assert (answer.status_code, "cannot be empty" in answer.text) == (400, True)
        assert owner.read("SHOP").policy.verify == "make test"
        person.submit("/settings/projects/SHOP", **filled, verify=" ")
        assert owner.read("SHOP").policy.verify is None


def test_a_form_says_beforehand_that_a_reader_cannot_save(owner):
    note = owner.note()
    with serving("--no-runner") as server, browser(server, owner.new_person("ada", reader="SHOP")) as ada:
        assert "You may only read SHOP" in ada.get(f"/edit/{note}").text
        owner.grant_user(name="ada", writer="SHOP")
        assert "You may only read" not in ada.get(f"/edit/{note}").text
