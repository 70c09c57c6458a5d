import pytest

from afterchat.errors import Refused
from afterchat.harness import merging
from tests.support.processes import git, repository
from tests.support.work import commit, write

pytestmark = pytest.mark.sqlite


def run_without_review(shop, task, *options, exits=0):
    return shop.harness("run", task, "--builder", shop.role, "--review", "none", *options, exits=exits)


def test_a_builders_env_file_does_not_replace_the_users(shop, owner):
    commit(shop.top, ".gitignore", ".env\nkeys*/\n")
    write(shop.top, ".env", "mine")
    shop.script(build=["echo 42 >answer; echo '*.log' >.gitignore; echo theirs >.env"])
    run_without_review(shop, owner.task())

    assert "git has no copy: .env. Nothing was changed" in shop.harness("take", exits=1)
    assert (shop.top / ".env").read_text() == "mine"
    assert not (shop.top / "answer").exists() and shop.run().taken is None

    (shop.top / ".env").rename(shop.top.parent / "saved")
    write(shop.top, "keys [1]/private", "mine")
    said = shop.harness("take")
    assert "Round 1 was taken." in said and "stopped ignoring keys [1]." in said
    assert git(shop.top, "status", "--porcelain") == ""


def test_a_round_that_failed_is_neither_offered_nor_taken_unless_it_is_named(shop, owner):
    shop.script(build=["echo 41 >answer", "echo 42 >answer"])
    said = run_without_review(shop, owner.task(), "--max-rounds", 1, exits=1)
    assert "No round has passed" in said and "harness take" not in said
    assert shop.run().best is None
    assert "has passed, so nothing was taken" in shop.harness("take", exits=1)
    assert not (shop.top / "answer").exists()

    assert "though it did not pass: the verify command failed" in shop.harness("take", "--round", 1)
    assert (shop.top / "answer").read_text() == "41\n"
    assert "The best is round 2" in shop.harness("resume", "--max-rounds", 2)


def test_a_plan_whose_last_task_failed_offers_the_task_before_it(shop, owner):
    plan = owner.task("The whole")
    first = owner.task("First", parent=plan)
    owner.task("Second", parent=plan, blocked_by=first)
    shop.script(build=["echo 42 >answer", "echo 41 >answer"])
    assert f"The best of {first}" in run_without_review(shop, plan, "--max-rounds", 1, exits=1)
    shop.harness("take")
    assert (shop.top / "answer").read_text() == "42\n"


def test_a_commit_that_passed_and_later_failed_is_not_offered(shop, owner, tmp_path):
    plan = owner.task("The whole")
    owner.task("Part", parent=plan)
    owner.update_project(key="SHOP", verify=f"mkdir '{tmp_path}/only-once'")
    shop.script()
    run_without_review(shop, plan, "--max-rounds", 1, exits=1)
    assert [one.is_finished for one in shop.run().rounds] == [True, False]
    assert shop.run().best is None


@pytest.fixture(params=["fast-forward", "merge"])
def top(request, tmp_path):
    """On main, which ignores all that is not committed. The branch `round` starts from it."""
    top = repository(tmp_path / "checkout")
    git(top, "config", "user.name", "Test")
    git(top, "config", "user.email", "test@example.com")
    write(top, "docs/guide", "A guide\n")
    commit(top, "settings", "usual")
    git(top, "branch", "round")
    if request.param == "merge":
        commit(top, "later")
    write(top, ".git/info/exclude", "*\n")
    return top


def build(top, files=(), removed=()):
    git(top, "checkout", "round")
    for name in removed:
        git(top, "rm", "-r", name)
    for name in files:
        write(top, name, "theirs")
        git(top, "add", "--force", name)
    git(top, "commit", "-m", "A round")
    git(top, "checkout", "main")
    return git(top, "rev-parse", "round")


def refusal(top, round_commit):
    before = git(top, "rev-parse", "HEAD")
    with pytest.raises(Refused) as refused:
        merging.merge(top, round_commit)
    assert git(top, "rev-parse", "HEAD") == before
    assert len(git(top, "worktree", "list").splitlines()) == 1
    return str(refused.value)


@pytest.mark.parametrize(
    ("mine", "theirs", "removed"),
    [
        ("local/deep/é [1].db", "local/deep/é [1].db", []),
        ("data", "data/seed", []),
        ("data/deep/only.db", "data", []),
        ("docs/draft", "docs", ["docs"]),
    ],
)
def test_an_ignored_file_in_the_way_is_named_and_kept(top, mine, theirs, removed):
    round_commit = build(top, [theirs], removed)
    write(top, mine, "mine")
    assert f"no copy: {mine}." in refusal(top, round_commit)
    assert (top / mine).read_text() == "mine"


def test_every_untracked_file_and_link_in_the_way_is_named(top, tmp_path):
    round_commit = build(top, ["notes", "dangling", "linked/file"])
    write(top, ".git/info/exclude", "")
    write(top, "notes", "mine")
    (top / "dangling").symlink_to("nowhere")
    (top / "linked").symlink_to(tmp_path)
    assert "no copy: dangling, linked, notes." in refusal(top, round_commit)
    assert (top / "linked").is_symlink() and (top / "dangling").is_symlink()


@pytest.mark.parametrize("mark", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_kept(top, mark):
    round_commit = build(top, ["settings"], removed=["docs"])
    for name in ("settings", "docs/guide"):
        git(top, "update-index", mark, name)
        write(top, name, "local")
    assert "no copy: docs/guide, settings." in refusal(top, round_commit)
    assert (top / "settings").read_text() == (top / "docs/guide").read_text() == "local"


def test_a_file_that_git_would_move_into_a_renamed_folder_does_not_replace_one_there(top):
    round_commit = build(top, ["docs/.env"])
    git(top, "mv", "docs", "manual")
    git(top, "commit", "-m", "Rename")
    write(top, "manual/.env", "mine")
    assert "no copy: manual/.env." in refusal(top, round_commit)
    assert (top / "manual/.env").read_text() == "mine"


def test_a_conflict_changes_nothing(top):
    round_commit = build(top, ["settings"])
    commit(top, "settings", "ours")
    git(top, "update-index", "--assume-unchanged", "docs/guide")
    write(top, "docs/guide", "local")
    assert "does not merge cleanly" in refusal(top, round_commit)
    assert ((top / "settings").read_text(), (top / "docs/guide").read_text()) == ("ours", "local")


def test_files_that_are_not_in_the_way_do_not_stop_it(top):
    round_commit = build(top, ["local/new"], removed=["docs"])
    git(top, "update-index", "--assume-unchanged", "settings")
    mine = ("local/mine", "docs/draft", "settings")
    for name in mine:
        write(top, name, "mine")
    merging.merge(top, round_commit)
    assert (top / "local/new").read_text() == "theirs"
    assert {(top / name).read_text() for name in mine} == {"mine"}
