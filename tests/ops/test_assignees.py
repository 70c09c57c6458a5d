import pytest

from afterchat.ops.records import assignees


def section(actor, name):
    found = actor.briefing(project="SHOP", peek=True).sections
    return [item.ref for one in found if one.name == name for item in one.items]


def test_an_assignee_is_read_in_any_usual_form(owner, codex):
    for given, stored in (("@Codex", "codex"), ("me", "owner"), ("Claude Code", "claude-code"), ("nobody", "")):
        assert owner.read(owner.task(given, assignee=given)).assignee == stored
    assert "Give one name" in owner.refused("create_task", project="SHOP", title="x", assignee="ada, bob")
    assert "Did you mean codex?" in owner.text("update_task", ref="SHOP-2", assignee="codxe")
    assert not owner.update_task(ref="SHOP-2", assignee="night-shift").notices


def test_subtasks_inherit_the_assignee(owner):
    parts = ["One", {"title": "Two", "assignee": "ada", "subtasks": ["Deep"]}, {"title": "Free", "assignee": "none"}]
    plan = owner.create_task(project="SHOP", title="Plan", assignee="codex", subtasks=parts)
    assert [one.assignee for one in plan.subtasks] == ["codex", "ada", "ada", ""]
    assert owner.read(owner.task(parent=plan.ref)).assignee == "codex"


def test_both_fields_have_a_history(owner, codex):
    ref = owner.task(assignee="ada", scope="src/")
    assert codex.update_task(ref=ref, assignee="me", scope="docs,tests").changed == ["assignee", "scope"]
    assert owner.read(ref, revision=2).diff == "@@ assignee\n-ada\n+codex\n@@ scope\n-src\n+docs\n+tests"
    owner.undo_agent(name="codex", since="1h", apply=True)
    assert "[todo, @ada]" in (text := owner.text("get", refs=ref)) and "Scope: src" in text
    cleared = owner.update_task(ref=ref, clear="assignee scope")
    assert (cleared.assignee, cleared.scope) == ("", [])
    reverted = owner.update_task(ref=ref, revert_to=1, if_revision=cleared.revision)
    assert (reverted.assignee, reverted.scope) == ("ada", ["src"])
    owner.purge(ref=ref)
    assert (owner.read(ref).assignee, owner.read(ref).scope) == ("", [])


def test_an_agent_answers_to_its_clients_name_but_never_to_a_persons(owner):
    owner.add_user(name="ada")
    assert assignees.names_of("codex-builder-shop", "owner") == {"codex-builder-shop", "codex"}
    assert assignees.names_of("ada-codex-shop", "ada") == {"ada-codex-shop", "ada-codex", "codex"}
    assert assignees.names_of("claude-code-shop", "owner") == {"claude-code-shop", "claude-code", "claude"}
    assert assignees.names_of("ada-helper", "owner") == {"ada-helper"}
    assert assignees.names_of("ada-b", "ada-b") == {"ada-b"}


@pytest.fixture
def shop_codex(owner):
    return owner.new_agent("codex-shop", write="SHOP")


def test_lists_filter_by_assignee(owner, shop_codex):
    plain, exact, free = owner.task("A", assignee="codex"), owner.task("B", assignee="codex-shop"), owner.task("C")
    assert shop_codex.listed(assignee="me") == [plain, exact]
    assert owner.listed(assignee="@codex") == [plain]
    assert owner.listed(assignee="none", ready=True) == [free]
    assert "Only tasks" in owner.refused("list_items", type="note", assignee="me")


def test_the_next_task_is_ones_own_then_a_free_one_and_never_anothers(owner, shop_codex):
    theirs = owner.task("Theirs", assignee="claude", priority="urgent")
    persons = owner.task("The person's", assignee="me")
    free, own = owner.task("Free", priority="high"), owner.task("Own", assignee="codex", priority="low")
    later = owner.task("Later", assignee="codex", blocked_by=theirs)
    assert section(shop_codex, "ready") == [own, free]
    assert (section(shop_codex, "assigned"), section(shop_codex, "assigned_to_person")) == ([later], [persons])
    assert "assigned to others: 2 tasks" in shop_codex.text("briefing", project="SHOP")
    assert [shop_codex.start_work().task.ref for _ in range(2)] == [own, free]
    assert f"assigned to others: {theirs} (claude), {persons} (owner)" in shop_codex.refused("start_work")
    assert "assigned to claude, not to you" in shop_codex.text("start_work", task=theirs)
    assert owner.start_work().task.ref == persons


def test_a_start_takes_the_tasks_scope(owner, codex):
    ref, other = owner.task(scope="src"), owner.task("Other", scope="src")
    assert codex.start_work(task=other, scope="docs").scope == ["docs"]
    assert codex.get_runbook(task=ref).scope == codex.start_work(task=ref).scope == ["src"]
    codex.start_work(task=ref, scope="tests")
    codex.log_work(task=ref, kind="handover", text="Half", next_action="The rest")
    owner.update_task(ref=ref, scope="src,lib")
    assert codex.start_work(task=ref).scope == ["src", "lib", "tests"]
