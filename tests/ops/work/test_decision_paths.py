import pytest

from afterchat.domain import decision_paths
from tests.support.processes import git
from tests.support.work import InCheckout, commit, write


def decide(builder, text="Keep it in a table"):
    return builder.log_work(kind="decision", text=text, why="Redis lost it").ref


def code_of(builder, ref):
    code = builder.read(ref).code
    return code and (code.paths, code.changed)


def test_a_decision_gets_the_files_that_have_changed_so_far(builder):
    builder.started()
    commit(builder.folder, "src/cart.py", "first")
    write(builder.folder, "src/table.py")
    assert code_of(builder, decide(builder)) == (["src/cart.py", "src/table.py"], [])


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [
        ("finish_work", {"outcome": "completed", "summary": "Done"}),
        ("finish_work", {"outcome": "partial", "summary": "Half", "next_action": "The rest"}),
        ("log_work", {"kind": "handover", "text": "Half", "next_action": "The rest"}),
    ],
)
def test_the_end_of_the_run_brings_it_up_to_date(builder, operation, arguments):
    builder.started()
    before_any = decide(builder)
    write(builder.folder, "src/cart.py", "first")
    halfway = decide(builder, "Index the table")
    write(builder.folder, "src/cart.py", "other words")
    write(builder.folder, "src/table.py")
    builder.call(operation, arguments)
    commit(builder.folder, "README.md")
    assert [code_of(builder, ref) for ref in (before_any, halfway)] == [(["src/cart.py", "src/table.py"], [])] * 2
    commit(builder.folder, "src/cart.py", "later work")
    assert code_of(builder, halfway)[1] == ["src/cart.py"]


def test_paths_that_were_typed_or_cleared_stay(builder):
    builder.started()
    commit(builder.folder, "src/cart.py", "first")
    typed, cleared = decide(builder), decide(builder, "Index the table")
    builder.update_note(ref=typed, paths="src")
    builder.update_note(ref=cleared, clear="paths")
    builder.finish_work(outcome="completed", summary="Done")
    assert [code_of(builder, ref) for ref in (typed, cleared)] == [(["src"], []), None]


def test_another_checkouts_changes_are_not_the_tasks(builder, claude, tmp_path):
    task = builder.started()
    git(builder.folder, "worktree", "add", tmp_path / "second")
    write(tmp_path / "second", "src/other.py")
    other = InCheckout(claude, tmp_path / "second")
    assert code_of(other, other.log_work(task=task, kind="decision", text="Wait", why="Why not").ref) is None


def test_a_file_that_the_work_has_deleted_is_left_out(builder):
    commit(builder.folder, "src/old.py")
    builder.started()
    (builder.folder / "src/old.py").unlink()
    write(builder.folder, "src/new.py")
    assert code_of(builder, decide(builder)) == (["src/new.py"], [])


MANY = [f"src/shop/{name}{number}.py" for name in ("a", "b") for number in range(6)]


@pytest.mark.parametrize(
    ("changed", "text", "expected"),
    [
        (["src/a.py", "tests/test_a.py", "uv.lock", "CHANGELOG.md", "docs/a.md"], "", ["src/a.py"]),
        (["docs/a.md", "package-lock.json"], "", ["docs/a.md"]),
        (["src/a.py", "src/data.py"], "Keep it in a.py.", ["src/a.py"]),
        ([*MANY, "src/cart.py"], "Carts live in a table", ["src/cart.py"]),
        (MANY, "", ["src/shop"]),
        ([*MANY, "setup.py"], "", []),
        ([f"src/{number}.py" for number in range(300)], "", []),
    ],
)
def test_it_gets_few_paths_or_none(changed, text, expected):
    assert decision_paths.chosen(changed, text) == expected
    assert set(expected) <= set(decision_paths.candidates(changed))
