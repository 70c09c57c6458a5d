import pytest

from tests.support.files import site
from tests.support.pages import new_page
from tests.support.processes import serving
from tests.support.signing_in import App, bearer_status, query_of

pytestmark = pytest.mark.sqlite


def test_a_person_signs_in_ticks_a_project_and_arrives_back_at_the_app(owner):
    owner.set_password(password="a long enough kettle")
    ref = owner.note("<script>document.title = 'ran'</script>")
    with (
        serving() as server,
        site({"/callback": (200, {"Content-Type": "text/html"}, b"Back")}) as web,
        new_page() as page,
    ):
        app = App(server, redirect_uri=f"{web.url}/callback")
        page.goto(server.url + app.consent_page())
        page.get_by_label("Name").fill("owner")
        page.get_by_label("Password").fill("a long enough kettle")
        page.keyboard.press("Enter")
        page.get_by_label("Read every project").uncheck()
        page.get_by_label("Read FARM").check()
        page.get_by_label("Write to SHOP").check()
        page.get_by_role("button", name="Allow").click()
        page.wait_for_url(f"{web.url}/**")
        assert bearer_status(server, app.redeem(query_of(page.url)["code"])["access_token"]) == 200
        page.goto(f"{server.url}/r/{ref}")
        assert page.inner_text("h1") == "<script>document.title = 'ran'</script>"
    [agent] = owner.list_agents().agents
    assert (agent.name, agent.write, agent.read) == ("some-app", ["SHOP"], ["FARM", "SHOP"])
