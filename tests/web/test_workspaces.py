import pytest
from playwright.sync_api import expect

from tests.support.pages import looking
from tests.support.workspaces import SECRET, Shell, hosting, require

pytestmark = pytest.mark.sqlite


def test_a_credential_is_stored_and_a_command_approved_watched_and_cancelled(owner):
    codex = owner.new_agent("codex", write="SHOP", exec=True)
    owner.configure_workspaces(ask="deploy")
    with looking(owner, "/settings/credentials", server=hosting) as page:
        for label, value in {"Name": "host", "Variable, path or host": "TOKEN", "Secret": SECRET}.items():
            page.get_by_label(label, exact=True).fill(value)
        page.get_by_label("codex").check()
        page.get_by_role("button", name="Store it").click()
        expect(page.locator("#row-CRED-1")).to_contain_text("for codex")
        assert SECRET not in page.content() + page.evaluate("JSON.stringify([localStorage, sessionStorage])")
        expect(page.get_by_label("Secret", exact=True)).to_have_value("")

        page.get_by_role("link", name="Today").click()
        shell = Shell(codex, executor=require("sandbox"), credentials="host")
        codex.task()
        ref = shell.run('echo deploy $TOKEN; read word; echo "<b>$word"; sleep 600 # \u202e', wait_s=0).ref
        expect(page.locator(".slip pre")).to_contain_text("# \\u202e")
        page.get_by_role("button", name="Approve").click()
        expect(page.locator(".slip")).to_have_count(0)
        page.goto(f"/r/{shell.ref}")
        expect(page.get_by_label("Output")).to_have_text("deploy ***")
        codex.exec_control(ref=ref, stdin="later\n", wait_s=0)
        expect(page.get_by_label("Output")).to_contain_text("<b>later")
        page.get_by_role("button", name="Cancel").click()
        expect(page.locator("main h2 .stamp")).to_have_text("Cancelled")
        page.get_by_role("button", name="Destroy it").click()
        expect(page.locator("main")).to_contain_text("output are gone")
