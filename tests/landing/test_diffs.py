import pytest
from playwright.sync_api import expect

from afterchat import render
from afterchat.domain import limits
from afterchat.errors import NotFound
from afterchat.local import git as local_git
from tests.support.copies import another_store, command
from tests.support.pages import faults, looking
from tests.support.processes import git
from tests.support.tokens import GITHUB, KEY_LINES, PRIVATE_KEY, unscreened
from tests.support.work import commit, write

LINES = [f"line {number}\n" for number in range(30)]


def with_line(number, text):
    return "".join([*LINES[:number], f"{text}\n", *LINES[number + 1 :]])


def test_a_finish_keeps_its_own_changes_where_nothing_searches(yard, owner):
    blocker = yard.finished("blocker", {"shared": "".join(LINES)})
    ref = yard.finished("cards", {"shared": with_line(3, "zanzibar")}, start="blocker", blocked_by=blocker)
    assert yard.diff(ref) == {"shared": ["-line 3", "+zanzibar"]}
    assert f"1 file, +1 -1. Read the diff with get {ref}:diff." in render.text(owner.get(refs=[ref]))
    assert "## shared (changed, +1 -1)\n@@ " in command("show", f"{ref.lower()}:diff")
    assert "zanzibar" not in render.text(owner.search(query="zanzibar", exact=True)).partition("\n")[2]
    with pytest.raises(NotFound, match="has no diff"):
        owner.get(refs=[f"{owner.task()}:diff"])


@pytest.mark.sqlite
@pytest.mark.parametrize("merges_first", [True, False])
def test_after_it_was_sent_back_it_has_all_its_work_and_nothing_of_main(yard, merges_first):
    commit(yard.top, "shared", "".join(LINES))
    ref = yard.finished("cards", {"shared": with_line(3, "ours"), "README": "ours\n"})
    write(yard.top, "README", "theirs\n"), write(yard.top, "of-main")
    commit(yard.top, "shared", with_line(20, "theirs"))
    assert yard.land(ref, exits=1) == [(ref, "sent_back")]

    worker = yard.worker("again", "cards")
    steps = [
        lambda: git(worker.folder, "merge", "-X", "ours", yard.main),
        lambda: worker.start_work(task=ref, takeover=True),
    ]
    for step in steps if merges_first else reversed(steps):
        step()
    commit(worker.folder, "more", "more\n")
    worker.finish_work(outcome="completed", summary="Merged")
    assert yard.diff(ref) == {"README": ["-theirs", "+ours"], "more": ["+more"], "shared": ["-line 3", "+ours"]}


@pytest.mark.sqlite
def test_what_main_has_brought_is_not_taken_for_a_sign_that_the_work_is_merged(yard):
    ref = yard.finished("cards", {"README": "ours\n"})
    commit(yard.top, "README", "".join(LINES))
    yard.land(ref, exits=1)
    worker = yard.worker("again", "cards")
    git(worker.folder, "merge", "-X", "theirs", yard.main)
    worker.start_work(task=ref, takeover=True)
    commit(worker.folder, "README", "".join(["ours\n", *LINES]))
    worker.finish_work(outcome="completed", summary="Merged")

    commit(yard.top, "README", "".join([*LINES, "theirs again\n"]))
    assert yard.land("--all") == [(ref, "landed")]


@pytest.mark.sqlite
def test_every_kind_of_change_is_told_committed_or_not(yard):
    for name in ("moved", "script", "gone", "becomes a link"):
        commit(yard.top, name, f"{name}\n" * 9)
    worker = yard.worker("cards")
    ref, folder = worker.started(), worker.folder
    git(folder, "mv", "moved", 'é "moved"')
    (folder / "script").chmod(0o755)
    (folder / "gone").unlink()
    (folder / "picture").write_bytes(b"\x89\0\1")
    commit(folder, "tricky", "diff --git a/x b/x\n")
    (folder / "becomes a link").unlink()
    (folder / "becomes a link").symlink_to("README")
    (folder / "latin").write_bytes(b"caf\xe9\n")
    write(folder, "huge", "x" * (limits.DIFF_FILE_BYTES + 1))
    before = git(folder, "count-objects")
    worker.finish_work(outcome="completed", summary="Done")

    told = render.text(worker.get(refs=[f"{ref}:diff"]))
    assert [line for line in told.splitlines() if line.startswith("## ")] == [
        "## becomes a link (changed, mode 100644 to 120000, +1 -9)",
        "## gone (deleted, +0 -9)",
        "## huge (added, too large to be shown)",
        "## latin (added, +1 -0)",
        "## picture (added, a binary file)",
        "## script (changed, mode 100644 to 100755)",
        "## tricky (added, +1 -0)",
        '## é "moved" (renamed from moved)',
    ]
    assert ", uncommitted:" in told and git(folder, "count-objects") == before


@pytest.mark.sqlite
def test_a_long_file_is_cut_and_leaves_room_for_the_others(yard, monkeypatch):
    monkeypatch.setattr(limits, "DIFF_BYTES", 1000)
    monkeypatch.setattr(limits, "DIFF_FILES", 2)
    ref = yard.finished("cards", {"a.lock": "a line\n" * 500, "b.py": "the work\n", "c.py": "more\n"})
    kept = yard.diff(ref)
    assert kept["b.py"] == ["+the work"] and 100 < len(kept["a.lock"]) < 125
    told = render.text(yard.here.get(refs=[f"{ref}:diff"]))
    assert f"Not kept: {500 - len(kept['a.lock'])} more lines" in told and "Not kept: 1 more file" in told


@pytest.mark.sqlite
def test_secrets_are_masked(yard, monkeypatch):
    monkeypatch.setenv("DB_PASSWORD", "Xk29fjq8Lm3z")
    files = {"a.py": f"token = '{GITHUB}'\nconnect('Xk29fjq8Lm3z')\n", "key": PRIVATE_KEY, "app/.env": "PIN=4711\n"}
    ref = yard.finished("cards", files)
    assert yard.diff(ref) == {"a.py": ["+token = '***'", "+connect('***')"], "app/.env": [], "key": []}


def test_a_purge_of_secrets_masks_a_diff_and_a_purge_of_the_task_erases_it(yard, owner):
    with unscreened():
        ref = yard.finished("cards", {"a.py": f"token = '{GITHUB}'\n", "key": PRIVATE_KEY})
    assert f"+{KEY_LINES[0]}" in yard.diff(ref)["key"]
    assert f"{ref}:diff" in owner.purge(ref="SHOP", secrets=True).masked
    assert yard.diff(ref) == {"a.py": ["+token = '***'"], "key": []}
    owner.purge(ref=ref)
    with pytest.raises(NotFound):
        yard.diff(ref)


@pytest.mark.parametrize("copy", ["export", "backup"])
def test_it_survives_a_copy(yard, owner, stores, tmp_path, copy):
    ref = yard.finished("cards")
    command(copy, tmp_path / "copy.zip", "--as-owner")
    with another_store(stores, tmp_path / "other"):
        command("restore", tmp_path / "copy.zip", "--as-owner")
        assert "+The work on cards" in command("show", f"{ref}:diff")


@pytest.mark.sqlite
def test_a_diff_that_cannot_be_made_does_not_fail_the_finish(yard, monkeypatch):
    def time_out(*_):
        raise local_git.NoAnswer

    monkeypatch.setattr("afterchat.local.diffs._patch", time_out)
    task = yard.read(yard.finished("cards"))
    assert task.status == "done" and task.changes is None


@pytest.mark.sqlite
def test_it_is_read_as_text_on_a_phone(yard, owner):
    files = {"page.html": "<script>alert(1)</script>\u202e" + "wide" * 60 + "\n", "z.lock": "a long line\n" * 6000}
    ref = yard.finished("cards", files, acceptance=["It pays"])
    with looking(owner, f"/r/{ref}", viewport={"width": 390, "height": 800}) as page:
        page.locator("#changes summary").click()
        expect(page.locator("#changes ins")).to_contain_text("<script>alert(1)</script>\\u202e")
        assert page.evaluate("document.documentElement.scrollWidth") <= 390
        assert faults(page) == []
        page.get_by_role("link", name="Read it").click()
        page.locator("#change-2 summary").click()
        expect(page.locator("#change-2 ins")).to_be_visible()
