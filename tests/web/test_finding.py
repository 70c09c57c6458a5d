import pytest
from playwright.sync_api import expect

from tests.support.files import log, sample
from tests.support.pages import faults, looking

pytestmark = pytest.mark.sqlite
PHONE = {"viewport": {"width": 390, "height": 740}}
FILLER = "".join(f"Paragraph {n} says that the week went as usual. Nothing else is new.\n\n" for n in range(60))


def open_hit(page, query, **filters):
    page.goto("/search?" + "&".join(f"{name}={value}" for name, value in {"q": query, **filters}.items()))
    page.locator("#rows .title").first.click()


def expect_marked(page, text):
    marks = page.locator("mark.hit")
    expect(marks.first).to_be_in_viewport()
    assert "".join(marks.all_text_contents()) == text


def test_a_hit_opens_on_what_matched_and_marks_it(owner):
    sentence = "The **boiler** leaks, says [the plumber](https://example.org/usual/week) & `<b>`co."
    note = owner.note("Diary", body=f"{FILLER}It was cold. {sentence} We left.\n\n{FILLER}")
    owner.task(
        "Paint the lighthouse",
        context=FILLER,
        direction=f"{FILLER}| Что | Как |\n|---|---|\n| Ёлки | растут медленно |\n\n{FILLER}",
        acceptance=["It is white", "No gull is harmed"],
    )
    owner.update_task(ref="SHOP-1", comment=f"{FILLER}A walrus came by.")
    with looking(owner, "/", **PHONE) as page:
        open_hit(page, "leaking boilers")
        expect_marked(page, "The boiler leaks, says the plumber & <b>co")
        assert not faults(page)
        owner.update_note(
            ref=note,
            old_text="Paragraph 59 says that the week went as usual. Nothing else is new.\n\nIt was cold.",
            new_text="It froze.",
        )
        expect(page.locator("#body")).to_contain_text("It froze.")
        expect_marked(page, "The boiler leaks, says the plumber & <b>co")

        for query, marked in {
            "медленный": "Ёлкирастут медленно",
            "gulls": "No gull is harmed",
            "lighthouse": "Paint the lighthouse",
            "walrus lighthouse": "A walrus came by",
        }.items():
            open_hit(page, query)
            expect_marked(page, marked)
        open_hit(page, "lumbe", exact="true")
        expect_marked(page, "plumber")

        page.keyboard.press("/")
        page.keyboard.type("walr")
        page.get_by_role("option", name="A walrus came by").click()
        expect(page.locator(".here mark.hit")).to_be_in_viewport()
        page.goto(f"/r/{note}?at=fffff-0-zz")
        expect(page.locator("#body")).to_be_visible()


def test_a_files_page_shows_the_match_the_whole_citation_and_a_true_pager(owner):
    owner.file("".join(f"{'ERROR a deadlock' if n == 590 else f'ok {n}'}\n" for n in range(1, 901)), "short.log")
    owner.file(log(3, L2="x" * 150_000 + "needle" + "y" * 50_000), "wide.json")
    owner.file(sample("report.pdf"), "report.pdf")
    with looking(owner, "/", **PHONE) as page:
        open_hit(page, "deadlocks")
        expect_marked(page, "ERROR a deadlock")
        expect(page.locator(".cited a")).to_have_text(["590"])

        page.goto("/r/SHOP-F2?find=needle")
        expect(page.locator(".lines mark")).to_have_text("needle")
        page.locator(".lines a").click()
        expect_marked(page, "needle")

        page.goto("/r/SHOP-F1?from=301")
        page.get_by_role("link", name="590", exact=True).click()
        owner.update_file(ref="SHOP-F1", tags="nightly")
        expect(page.locator("#tags")).to_contain_text("nightly")
        expect(page.get_by_label("Lines", exact=True)).to_contain_text("Lines 301–600")
        page.get_by_role("link", name="Later").first.click()
        expect(page.get_by_label("Lines", exact=True)).to_contain_text("Lines 601–900")

        pages = {line.page: line.number for line in owner.read_file(ref="SHOP-F3").lines}
        for cited in ("p1-2", f"L{pages[1]}-{pages[2]}"):
            page.goto(f"/r/SHOP-F3%23{cited}")
            expect(page.locator(".facing:has(.picture):has(.cited)")).to_have_count(2)
        assert not faults(page)
        owner.update_file(ref="SHOP-F3", deleted=True)
        expect(page.locator(".picture")).to_have_count(0)


def test_tags_are_suggested_and_completed_and_filters_outlast_a_change_of_project(owner):
    done = owner.task("Refund an order", tags="payments")
    owner.task("Take cards", tags="payments")
    owner.task("Pay the staff", tags="payroll")
    owner.update_task(ref=done, status="done")
    note = owner.note("Old fees", tags="payments", tier="archive")
    with looking(owner, "/tasks?project=SHOP") as page:
        page.get_by_label("Tag", exact=True).fill("pay")
        expect(page.locator("#known-tags option[value^=pay]")).to_have_count(2)
        page.keyboard.press("Enter")
        expect(page.locator("#rows [data-row]")).to_have_text(["Take cards"])
        page.get_by_role("link", name="payroll").click()
        expect(page.locator("#rows [data-row]")).to_have_text(["Pay the staff"])

        for ref in (done, note):
            page.goto(f"/r/{ref}")
            page.get_by_role("link", name="payments").click()
            expect(page.locator(f"#row-{ref}")).to_be_visible()

        page.goto("/search?q=cards&types=task&tags=paymnets")
        expect(page.locator("#rows .title")).to_have_text(["Take cards"])
        assert not faults(page)
        page.locator("#query").fill("refund")
        page.get_by_label("Project", exact=True).select_option("SHOP")
        expect(page.locator("#rows .title")).to_have_text(["Refund an order"])
        expect(page.get_by_label("Type")).to_have_value("task")
        page.goto("/tasks?status=done&project=SHOP")
        page.get_by_label("Project", exact=True).first.select_option("")
        page.wait_for_url("**/tasks?status=done")
