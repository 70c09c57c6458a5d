import os
import subprocess

import pytest

from tests.support.commits import committed, ranking
from tests.support.importing import bring, save
from tests.support.processes import git
from tests.support.work import InCheckout, write

LINES = [f"setting_{number} = {number}" for number in range(20)]


def text(**changed):
    return "\n".join(changed.get(f"line_{number}", line) for number, line in enumerate(LINES, 1)) + "\n"


@pytest.fixture
def history(here, shop):
    """A file that was added, changed in its third line, and moved."""
    committed(shop, "Add the reader", "old/reader.py", text())
    committed(shop, "Raise the limit", "old/reader.py", text(line_3="setting_2 = 2000"))
    (shop / "src").mkdir()
    git(shop, "mv", "old/reader.py", "src/reader.py")
    committed(shop, "Move to src")
    committed(shop, "Add the writer", "src/writer.py")


def titles(items):
    return [one.title for one in items]


def test_renames_are_followed_even_without_a_checkout(owner, here, history):
    for actor in (here, owner):
        found = actor.why(path="src/reader.py", project="SHOP")
        assert titles(found.commits) == ["Move to src", "Raise the limit", "Add the reader"]
        assert found.earlier_paths == ["old/reader.py"]


def test_a_later_file_of_the_old_name_is_another_file(here, shop, history):
    write(shop, "old/reader.py", "Something else")
    git(shop, "add", "--all")
    later = os.environ | {"GIT_COMMITTER_DATE": "2026-02-01T00:00:00Z"}
    commit = ["git", "-C", shop, "-c", "user.name=T", "-c", "user.email=t@e", "commit", "-qm", "Use the name again"]
    subprocess.run(commit, env=later, check=True)
    assert "Use the name again" not in titles(here.why(path="src/reader.py").commits)


def test_notes_are_found_by_paths_and_by_mention(here, history):
    here.note("By folder", paths="src")
    here.note("By old path", paths="old/reader.py")
    here.note("By name", body="Mind reader.py.")
    here.note("Of another file", body="See lib/reader.py and myreader.py.", paths="src/writer.py")
    found = here.why(path="src/reader.py")
    assert [(one.title, one.because) for one in found.notes] == [
        ("By old path", "paths"),
        ("By folder", "paths"),
        ("By name", "mention"),
    ]


def test_a_replaced_note_brings_its_replacement(here, history):
    here.note("New", supersedes=here.note("Old", paths="src/reader.py"))
    assert titles(here.why(path="src/reader.py").notes) == ["New", "Old"]


def test_tasks_are_found_by_their_changes_and_by_commits(here, shop, history):
    named = here.task("Named")
    committed(shop, f"Tidy up for {named}", "src/reader.py", text())
    worked = here.started("Worked")
    committed(shop, "Read faster", "src/reader.py", text(line_9="fast = True"))
    here.finish_work(outcome="completed", summary="Done")
    assert [one.ref for one in here.why(path="src/reader.py").tasks] == [worked, named]
    assert here.why(path="src/writer.py").tasks == []


def test_a_line_gives_its_own_commits_first(here, history):
    found = here.why(path="src/reader.py:3")
    assert titles(found.line_commits) == ["Raise the limit", "Add the reader"]
    assert titles(found.commits) == ["Move to src"]
    assert titles(here.why(path="src/reader.py:10-12").line_commits) == ["Add the reader"]


def test_a_line_is_explained_before_its_commit_is_indexed(owner, shop, history):
    reader = InCheckout(owner.new_agent("reader"), shop)
    assert titles(reader.why(path="src/reader.py:1").line_commits) == ["Add the reader"]


def test_lines_that_git_cannot_explain(owner, here, shop, history):
    assert "has no line 99" in here.refused("why", path="src/reader.py:99")
    write(shop, "src/reader.py", text(line_1="new = 1")), write(shop, "untracked.py")
    assert "committed yet" in here.text("why", path="src/reader.py:1")
    assert "Git cannot find" in here.text("why", path="untracked.py:1")
    assert "need a git checkout" in owner.text("why", path="src/reader.py:1")
    assert "Nothing is at nowhere.py" in here.text("why", path="nowhere.py")


def test_a_path_may_be_given_in_any_way(owner, shop, history):
    inside = InCheckout(owner, shop / "src")
    for path in ("reader.py", "./reader.py", "src/reader.py", str(shop / "src/reader.py"), "../src/reader.py:3:7"):
        assert inside.why(path=path).path == "src/reader.py"
    assert owner.why(path="reader.py").path == "src/reader.py"
    assert inside.why(path=".").commit_count == 2
    assert "not a path inside" in inside.refused("why", path="../../x")


def test_a_cut_list_keeps_the_first_commit_and_says_what_is_missing(here, history):
    assert titles(here.why(path="src/reader.py", limit=2).commits) == ["Move to src", "Add the reader"]
    assert "## Commits (2 of 3)" in here.text("why", path="src/reader.py", limit=2)


def test_a_search_for_a_path_gives_the_same(here, shop, history):
    here.note("Never load it whole", paths="src/reader.py")
    here.note("The reader in src is in py")
    for query in ("src/reader.py", "src/reader.py:3", str(shop / "src/reader.py")):
        found = ranking(here, query)
        assert found[0] == "Never load it whole"
        assert {"Move to src", "Raise the limit", "Add the reader"} <= set(found[:5])


def test_a_search_for_a_known_path_leaves_out_the_unrelated(here, history):
    here.note("By name", body="Mind reader.py.")
    here.note("The reader in src is in py")
    assert set(ranking(here, "src/reader.py")) == {"By name", "Move to src", "Raise the limit", "Add the reader"}
    assert "The reader in src is in py" in ranking(here, "src/reader/py.txt")


def test_the_top_has_everything_behind_it(here, history):
    here.note("By folder", paths="src")
    found = here.why(path=".")
    assert titles(found.notes) == ["By folder"]
    assert {"Add the writer", "Add the reader"} <= set(titles(found.commits))
    assert here.text("why", path=".").startswith("Behind the repository")


def test_line_zero_is_refused_in_plain_words(here, history):
    assert here.refused("why", path="src/reader.py:0").startswith("There is no line 0.")


@pytest.mark.parametrize("named", ["docs", "docs/adr"])
def test_a_file_gives_the_note_that_was_imported_from_it(here, shop, named):
    save(shop, {"docs/adr/0001-x.md": "# Use X\nWords.", "docs/adr/README.md": "# Our records\nWords."})
    committed(shop, "Decide", "README.md")
    bring(shop / named)
    assert [(one.title, one.because) for one in here.why(path="docs/adr/0001-x.md").notes] == [("Use X", "import")]
    assert titles(here.why(path="docs/adr").notes) == ["Use X", "Our records"]
    assert here.why(path="README.md").notes == []
