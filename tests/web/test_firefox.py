"""The main journeys, in the other engine."""

from importlib.util import find_spec

import pytest

from tests.support.processes import needs, serving

pytestmark = pytest.mark.sqlite
# WebDriver's mouse does not complete a drag in a headless Firefox, so the drag's events are sent.
_DRAG = """const [card, column] = arguments;
const dataTransfer = new DataTransfer();
for (const [type, target] of [["dragstart", card], ["dragover", column], ["drop", column], ["dragend", card]]) {
  target.dispatchEvent(new DragEvent(type, { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_the_main_journeys_work_in_firefox(owner, codex, tmp_path):
    needs(find_spec("selenium"), "Selenium")
    # Here, or every process that collects the tests would load Selenium.
    from selenium.webdriver import ActionChains, Keys
    from selenium.webdriver.common.by import By

    from tests.support.firefox import firefox

    first, second = owner.task("Paint the hull"), owner.task("Oil the winch")
    question = codex.note("Which port?", kind="question")
    with firefox(tmp_path) as browser, serving() as server:
        browser.get(server.url + "/board")
        browser.shown("h1", "Sign in")
        browser.get(server.url + "/sign-in/" + owner.sign_in_link().link.rpartition("/")[2])
        browser.shown("#board")
        assert browser.execute_script("return board.scrollWidth <= board.clientWidth")

        browser.execute_script(_DRAG, browser.shown(f"#card-{first}"), browser.shown("#column-doing"))
        browser.until(lambda: owner.read(first).status == "doing", "The dragged card has not moved")
        browser.execute_script("arguments[0].focus()", browser.shown(f"#open-{second}"))
        ActionChains(browser).key_down(Keys.SHIFT).send_keys(Keys.LEFT).key_up(Keys.SHIFT).perform()
        browser.until(lambda: owner.read(second).status == "backlog", "The key has not moved the card")
        codex.task("From a chat")
        browser.shown("#column-todo", "From a chat")

        browser.press("gt")
        browser.shown("h1", "1 waits on you")
        browser.shown(f"#answer-{question} textarea").send_keys("8000", Keys.CONTROL, Keys.ENTER)
        browser.shown("h1", "Nothing waits on you")
        assert owner.read(owner.read(question).superseded_by[0]).title == "8000"

        browser.press("/")
        browser.press("winch")
        browser.shown("#suggestions a", "Oil the winch").click()
        browser.shown("h1", "Oil the winch")
        browser.press("e")
        browser.shown("textarea[name=context]").send_keys("Use **grease**")
        browser.shown(".preview strong", "grease")
        browser.press(Keys.CONTROL, Keys.ENTER)
        browser.shown("#context strong", "grease")

        (log := tmp_path / "deck.log").write_text("all dry\n")
        browser.shown("nav a", "Files").click()
        browser.shown("#upload")
        browser.find_element(By.CSS_SELECTOR, "#upload [type=file]").send_keys(str(log))
        browser.shown("main a", "deck.log").click()
        browser.shown("#lines", "all dry")
