import pytest
from playwright.sync_api import expect

from tests.support.files import image
from tests.support.pages import looking

pytestmark = pytest.mark.sqlite


def test_a_cut_off_upload_and_a_damaged_picture_are_explained_and_a_file_is_renamed(owner, store):
    with looking(owner, "/files?project=SHOP") as page:
        page.route("**/api/uploads/*", lambda route: route.abort("connectionreset"), times=1)
        half = {"name": "half.png", "mimeType": "image/png", "buffer": image((400, 400))[:20]}
        page.get_by_label("Choose files").set_input_files(half)
        expect(page.get_by_role("alert")).to_contain_text("half.png was not stored. The connection broke")
        page.get_by_role("button", name="Try again").click()
        page.get_by_role("link", name="half.png").click()
        expect(page.locator(".no-picture")).to_contain_text("cut short or damaged")
        assert str(store) not in page.content()

        page.get_by_text("Rename", exact=True).first.click()
        page.get_by_label("The file's new name").fill(" ")
        page.keyboard.press("Enter")
        expect(page.get_by_role("alert")).to_contain_text("A file needs a name")
        page.get_by_label("The file's new name").fill("broken.png")
        page.keyboard.press("Enter")
        expect(page.locator("h1")).to_have_text("broken.png")
        expect(page.locator(".no-picture")).to_contain_text("cut short or damaged")

        misnamed = owner.file("<html>Not found</html>", "logo.png")
        page.goto(f"/r/{misnamed}")
        expect(page.locator("#no-picture")).to_contain_text("its bytes are not one")
        assert page.goto("/api/downloads/outdated").headers["content-type"].startswith("text/plain")
