from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from tests.support.files import zipped
from tests.support.pages import PAGES, chromium, faults, looking, too_wide
from tests.support.processes import serving
from tests.support.signing_in import App

pytestmark = pytest.mark.sqlite
_OF_THE_DEMO = (
    *(f"/r/FERRY-{ref}" for ref in ("3", "4", "7", "N4", "N5?revision=2", "F1%23L3", "F2", "F3?find=error", "F4")),
    *("/edit/FERRY-3", "/search?q=deck", "/settings/projects/FERRY", "/account/agents/codex", "/r/FERRY-999"),
    "/sign-in",
)
HOSTILE = "<img src=x onerror=alert(1)>'\"><u id=planted>{{7*7}}"


def test_the_demo_leaves_no_trace_and_axe_finds_no_serious_fault_in_it(unmade_store, tmp_path):
    (scratch := tmp_path / "tmp").mkdir()
    with serving("--demo", env={"TMPDIR": str(scratch)}) as server:
        link, found = next(line.strip() for line in server.stdout if "/sign-in/" in line), []
        with chromium(server.url, link) as page:
            expect(page.locator("#group-done .stamp.good:not([data-merge])")).to_have_count(3)
            expect(page.locator("#group-silent")).to_contain_text("gemini")
            page.request.post(
                "/settings/people",
                form={"name": "crew", "csrfmiddlewaretoken": page.get_attribute("#app", "data-csrf")},
            )
            for path in (*PAGES, *_OF_THE_DEMO, "/settings/people/crew", "/r/WS-1", App(server).consent_page()):
                page.set_viewport_size({"width": 1280, "height": 900})
                page.emulate_media(color_scheme="light")
                page.goto(path)
                found += faults(page) + too_wide(page)
                page.set_viewport_size({"width": 360, "height": 800})
                page.emulate_media(color_scheme="dark")
                found += faults(page, "color-contrast")
                found += too_wide(page)
            page.goto("/board")
            for width in (1024, 1280, 1366):
                page.set_viewport_size({"width": width, "height": 900})
                assert page.locator("#board").evaluate("board => board.scrollWidth <= board.clientWidth"), width
            page.set_viewport_size({"width": 360, "height": 800})
            for keys, shown in (("?", "#keys"), ("jm", "#mover"), ("/deck", "#suggestion-1")):
                page.keyboard.type(keys)
                expect(page.locator(shown)).to_be_visible()
                found += faults(page)
                page.keyboard.press("Escape")
    assert found == []
    assert not unmade_store.exists()
    assert not list(scratch.glob("afterchat-demo-*"))


def test_hostile_text_stays_text_and_nothing_is_loaded_from_elsewhere(owner, codex):
    body = f"""{HOSTILE} <script>alert(1)</script> <hx-partial hx-target=body>x</hx-partial>

[a](javascript:alert(1)) [b](JaVaScRiPt&#58;alert(1)) [c](/sign-out) <data:text/html,x> [d](//example.com)
![pixel](https://example.com/p.png?secret) ![own](/picture/SHOP-F1) [![in](http://example.com/i)](https://example.com)

| a |
|--:|
| `{HOSTILE}` |

```"><u id=planted>
{HOSTILE}
```"""
    owner.update_project(key="SHOP", name=HOSTILE, description=HOSTILE)
    file = codex.file(zipped({f"{HOSTILE}.html": HOSTILE}), f"{HOSTILE}.zip", tags=[HOSTILE])
    note = codex.note(HOSTILE, body=body, kind="question", tier="pinned")
    task = codex.task(HOSTILE, context=body, acceptance=[HOSTILE], tags=[HOSTILE], link=[note, file], needs_review=True)
    codex.update_task(ref=task, comment=body, title=f"{HOSTILE}!")
    codex.start_work(task=task, scope=["<u id=planted>"])
    codex.log_work(kind="handover", text=HOSTILE, next_action=HOSTILE)
    member = quote(owner.read_file(ref=file).members[0].ref, safe="")
    asked = quote(HOSTILE, safe="")
    with looking(owner, "/") as page:
        records = [f"/r/{task}", f"/r/{task}?revision=2", f"/r/{file}", f"/r/{member}", f"/r/{member}?find={asked}"]
        others = [
            f"/search?q={asked}",
            f"/board?tags={asked}",
            f"/r/{asked}",
            f"/edit/{task}",
            "/settings/projects/SHOP",
        ]
        for path in (*PAGES[:11], "/settings/projects", *records, *others, f"/r/{note}"):
            policy = page.goto(path).headers["content-security-policy"]
            assert "default-src 'none'" in policy and "unsafe" not in policy
            assert page.locator("#planted, main img, main script, [style]").count() == 0, path
        expect(page.locator("h1")).to_have_text(HOSTILE)
        links = page.locator("#body a").evaluate_all("all => all.map(one => one.getAttribute('href'))")
        assert links == ["https://example.com/p.png?secret", "https://example.com"]
        page.keyboard.type("/planted")
        expect(page.locator("#suggestions")).to_contain_text(HOSTILE)
        assert page.locator("#planted").count() == 0
