import pytest
from click.testing import CliRunner

from afterchat.cli.top import afterchat
from tests.support.importing import bring, save

LIST = "- [ ] Add the login form\n- [ ] Write tests\n- [ ] Install the driver\n"


def said(*words):
    return CliRunner().invoke(afterchat, [*words, "-p", "SHOP"], catch_exceptions=False).stdout


@pytest.fixture
def repository(tmp_path, owner):
    (tmp_path / "shop/.git").mkdir(parents=True)
    return tmp_path / "shop"


@pytest.mark.parametrize(
    ("later", "new"),
    [
        ("## Soon\n- [x] Write tests\n- [ ] Install the driver\n- [ ] Add the login form\n", 0),
        (LIST.replace("the login form", "a login form with labels").replace("driver", "drivers"), 0),
        (LIST + "## Cart\n- [ ] Write tests\n", 1),
        (LIST.replace("login", "cart"), 1),
        (LIST.replace("Install", "Uninstall"), 1),
    ],
)
def test_an_edited_list_keeps_its_tasks(repository, later, new):
    bring(save(repository, {"TODO.md": LIST}) / "TODO.md")
    report = bring(save(repository, {"TODO.md": later}) / "TODO.md")
    assert (report.source, report.tasks) == ("todo", new)


def test_another_clone_has_the_same_list(repository, tmp_path):
    bring(save(repository, {"TODO.md": LIST}) / "TODO.md")
    assert bring(save(tmp_path / "clone", {".git/HEAD": "", "TODO.md": LIST}) / "TODO.md").tasks == 0


def test_a_list_that_has_moved_keeps_its_tasks(repository):
    save(repository, {"TODO.md": "- [ ] Pay by card\n- [ ] Book the venue\n- [ ] Print flyers\n"})
    bring(repository / "TODO.md")
    (repository / "TODO.md").unlink()
    for text in ("- [x] Pay by card\n- [ ] Book the venue\n", "- [x] Pay by card\n- [x] Book the venue\n"):
        save(repository, {"docs/TODO.md": f"{text}- [ ] Print flyers\n"})
        assert bring(repository / "docs/TODO.md").tasks == 0
    assert said("task", "ready").splitlines()[1:] == ["SHOP-3 [todo] Print flyers"]


def test_two_lists_are_kept_apart(repository):
    spec = "- [ ] T001 Create the project\n- [ ] T002 [P] Add the form\n"
    files = {"a/TODO.md": LIST, "b/TODO.md": LIST, "specs/001-a/tasks.md": spec, "specs/002-b/tasks.md": spec}
    save(repository, files)
    assert [bring(repository / path).tasks for path in files] == [3, 3, 2, 2]
    assert "Add the form" not in said("task", "ready")


def test_a_long_active_context_reaches_the_briefing(repository):
    history = "- An old change\n" * 3000
    text = f"# Active Context\n## Changes\n{history}## Current Focus\nRefunds\n## Next Steps\n- Call the bank\n"
    bring(save(repository, {"memory-bank/activeContext.md": text, "memory-bank/progress.md": "Words."}) / "memory-bank")
    briefing = said("briefing")
    assert "Current Focus: Refunds Next Steps: - Call the bank" in briefing
    assert len(briefing.encode()) <= 8000


def test_a_renumbered_task_is_found_by_its_title(repository):
    def follow(*lines):
        text = "".join(f"- [{line[0]}] T00{number} [P] {line[1:]}\n" for number, line in enumerate(lines, 1))
        return bring(save(repository, {"specs/001-a/tasks.md": text}) / "specs/001-a/tasks.md").tasks

    follow(" Create the project", " Add the form", " Send the mail")
    assert follow(" Create the project", "xChoose a font", "xAdd the form", " Send the mail") == 1
    ready = said("task", "ready")
    assert "Send the mail" in ready
    assert "Add the form" not in ready
    assert follow(" Create the project", "xChoose a font", "xAdd the form", "xSend it by SMTP") == 0
    assert "Send" not in said("task", "ready")


@pytest.mark.parametrize(
    ("text", "tasks"),
    [
        ("## Logins\n\n" + "It is slow. " * 100 + "\n\n- One cause\n- Another\n", 0),
        ("- Upgrade\n- https://a.example\n", 1),
    ],
)
def test_a_bullet_that_is_only_a_detail_is_no_task(repository, text, tasks):
    assert bring(save(repository, {"TODO.md": text}) / "TODO.md").tasks == tasks
