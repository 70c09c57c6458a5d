import pytest
from playwright.sync_api import expect

from tests.support.embeddings import eventually
from tests.support.files import image, sample, zipped
from tests.support.pages import copied, looking

pytestmark = pytest.mark.sqlite
_DROP = """() => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Array.from({length: 900}, (_, n) => `line ${n + 1}`).join("\\n")], "Ёж.log"));
  document.body.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_a_file_is_dropped_its_lines_cited_and_the_citation_opened(owner):
    task = owner.task()
    with looking(owner, "/files?project=SHOP") as page:
        page.evaluate(_DROP)
        page.get_by_role("link", name="Ёж.log").click()
        page.get_by_role("link", name="Later").first.click()
        page.get_by_role("link", name="412", exact=True).click()
        page.get_by_role("link", name="414", exact=True).click(modifiers=["Shift"])
        page.get_by_role("button", name="Copy citation").click()
        assert copied(page) == "SHOP-F1#L412-414"
        page.get_by_label("The task or note that cites it").fill(task)
        page.keyboard.press("Enter")
        eventually(lambda: [link.citation for link in owner.read(task).links] == ["SHOP-F1#L412-414"])

        page.goto(f"/r/{task}")
        page.get_by_role("link", name="SHOP-F1#L412-414").click()
        expect(page.locator(".cited span")).to_have_text(["line 412", "line 413", "line 414"])
        expect(page.locator(".cited").first).to_be_in_viewport()
        page.goto("/r/SHOP-F1#L899")
        expect(page.locator(".cited span")).to_have_text(["line 899"])

        page.goto("/files?project=SHOP")
        members = {"a b/x#1.txt": "inside", "dot.png": image((30, 20)), "report.pdf": sample("report.pdf")}
        page.get_by_label("Choose files").set_input_files(
            {"name": "all.zip", "mimeType": "", "buffer": zipped(members)}
        )
        page.get_by_role("link", name="all.zip").click()
        page.get_by_role("link", name="x#1.txt").click()
        expect(page.locator("#lines")).to_contain_text("inside")
        with page.expect_download() as download:
            page.get_by_role("link", name="Download").click()
        assert download.value.path().read_text() == "inside"
        page.goto("/r/SHOP-F2:dot.png")
        expect(page.locator(".picture")).to_have_js_property("naturalWidth", 30)
        page.goto("/r/SHOP-F2:report.pdf%23p2")
        expect(page.get_by_alt_text("Page 2 of report.pdf")).not_to_have_js_property("naturalWidth", 0)
        expect(page.locator(".cited").first).to_be_visible()
