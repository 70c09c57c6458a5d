import pytest

from afterchat import catalog
from afterchat.domain.caller import Checkout, GitFacts
from afterchat.errors import Unauthorized
from afterchat.ops import gateway
from tests.support.cast import Actor


def test_an_agent_writes_only_where_it_is_named_and_the_refusal_gives_the_command(codex, owner):
    task = owner.task(project="FARM")
    assert codex.read(task).ref == task
    for operation, arguments in [
        ("create_task", {"project": "FARM", "title": "x"}),
        ("update_task", {"ref": task, "comment": "x"}),
        ("update_project", {"key": "FARM", "name": "x"}),
        ("import_batch", {"project": "FARM", "source": "beads"}),
    ]:
        assert "`afterchat agent grant codex --write FARM`" in codex.refused(operation, **arguments)


def test_structure_needs_write_on_both_projects_and_a_plain_link_only_read(codex, owner):
    theirs, their_note = owner.task(project="FARM"), owner.note(project="FARM")
    mine, my_note = codex.task(), codex.note()
    for change in ({"parent": theirs}, {"blocked_by": theirs}, {"blocks": theirs}, {"move_to": "FARM"}):
        assert "may not write to FARM" in codex.refused("update_task", ref=mine, **change)
    assert "may not write to FARM" in codex.refused("update_note", ref=my_note, supersedes=their_note)
    assert codex.update_task(ref=mine, link=their_note).outcome == "updated"
    owner.update_task(ref=mine, blocked_by=theirs)
    assert "may not write to FARM" in codex.refused("update_task", ref=mine, unlink=theirs)


def test_what_may_not_be_read_answers_exactly_like_what_does_not_exist(outsider, owner):
    mine = outsider.task()
    attempts = [
        lambda key: outsider.refused("get", refs=f"{key}-1"),
        lambda key: outsider.refused("get", refs=key),
        lambda key: outsider.refused("update_task", ref=f"{key}-1", status="done"),
        lambda key: outsider.refused("update_task", ref=mine, link=f"{key}-1"),
        lambda key: outsider.refused("update_task", ref=mine, move_to=key),
        lambda key: outsider.refused("create_task", project=key, title="x"),
        lambda key: outsider.refused("history", ref=f"{key}-1"),
        lambda key: outsider.refused("search", query="x", project=key),
    ]
    owner.task()
    for attempt in attempts:
        assert attempt("SHOP") == attempt("NONE").replace("NONE", "SHOP")


def test_nothing_of_another_project_shows_in_any_read(outsider, owner):
    task, note, wanderer = outsider.task("Mine"), outsider.note("Mine"), outsider.task("Wanderer")
    secret = owner.task("Secret plan", blocked_by=wanderer, context=f"About {note}", link=note)
    owner.update_task(ref=task, blocked_by=secret, parent=secret, link=wanderer)
    owner.note("Secret decision", kind="decision", supersedes=note)
    owner.update_task(ref=wanderer, move_to="SHOP", title="Secret now")
    arrival = owner.update_task(ref=owner.task("Arrival"), move_to="FARM").ref
    owner.new_agent("secret-agent", write="SHOP")

    for operation, arguments in [
        ("briefing", {}),
        ("get", {"refs": [task, note, arrival, wanderer]}),
        ("search", {"query": "secret mine wanderer"}),
        ("history", {}),
        ("history", {"ref": task}),
        ("history", {"ref": arrival}),
        ("list_agents", {}),
        *(("list_items", {"type": kind, "status": "all"}) for kind in ("task", "note", "project")),
    ]:
        shown = gateway.call(outsider.caller, operation, arguments).model_dump_json(exclude={"query"})
        assert "SHOP" not in shown
        assert "secret" not in shown.lower()
    assert (
        outsider.read(task).not_ready
        == "waits on work that you cannot read; it is part of work that waits, and that you cannot read"
    )
    assert outsider.links(outsider.note(body=f"Guessing at {secret}")) == []
    assert "SHOP" not in outsider.refused("update_task", ref=task, parent=arrival)


@pytest.mark.parametrize("operation", catalog.OPERATIONS.values(), ids=list(catalog.OPERATIONS))
def test_every_operation_turns_away_a_revoked_agent(codex, owner, operation):
    owner.revoke_agent(name="codex")
    # Any other required argument is "x".
    required = {"ref": "SHOP-1", "refs": "SHOP-1", "task": "SHOP-1", "project": "SHOP", "key": "NEW", "since": "1h"}
    required |= {"kind": "question", "outcome": "completed", "client": "codex", "format": "csv"}
    required |= {"workspace": "WS-1", "approve": True, "new_name": "y", "how": "keep"}
    required |= {"run": 1, "round": 1, "step": "plan", "why": "time", "result": "pass"}
    required |= {"start_harness": {"key": "a" * 32}, "log_harness_step": {"result": "done"}}.get(operation.name, {})
    required |= {"channel": 1, "night": 1}
    if operation.name in ("start_night", "dispatch_task"):
        required["key"] = "a" * 32
    required |= {"head": "a" * 40, "commit": "a" * 40, "cause": "conflict"}
    required["verdicts"] = [{"result": "pass", "evidence": "x"}]
    arguments = {
        name: required.get(name, "x") for name, one in operation.args.model_fields.items() if one.is_required()
    }
    more = {"grant_agent": {"write": "SHOP"}, "grant_user": {"exec": True}, "create_file": {"text": "x"}}
    more |= {"write_workspace_file": {"source": "x"}, "update_credential": {"env": "A"}, "recall": {"query": "x"}}
    more["add_channel"] = {"command": "x"}
    arguments |= (more | {"add_credential": {"env": "A", "secret": "xxxx"}}).get(operation.name, {})
    with pytest.raises(Unauthorized, match="revoked"):
        gateway.call(Actor("codex", checkout=Checkout(("id:x",))).caller, operation.name, arguments)


def test_what_only_a_person_may_do_takes_a_person_and_their_consent(codex, owner):
    task = codex.task()
    for operation, arguments in [("purge", {"ref": task}), ("grant_agent", {"name": "codex", "write": "FARM"})]:
        assert "codex is an agent" in codex.refused(operation, **arguments)
        assert "--as-owner" in Actor("owner").refused(operation, **arguments)
    Actor("owner", consent="as_owner").purge(ref=task)
    assert owner.history(event="purged").events[0].as_owner


def test_claiming_a_persons_name_as_an_agent_gives_nothing(owner):
    assert "a person, not an agent" in Actor("owner", is_agent=True).refused("briefing")
    assert gateway.agent_for_client("Owner") == "owner-agent"
    assert "agent add" in Actor("nobody").refused("briefing")


def test_a_checkouts_facts_show_only_to_readers_of_its_project(outsider, owner):
    in_shop = Actor("owner", checkout=Checkout(("id:shop",), facts=GitFacts("secret-branch", None, ("secret.md",), 1)))
    in_shop.bind_project(key="SHOP")
    ref = in_shop.task(project="FARM")
    assert (owner.history(ref=ref).events[0].git.project, outsider.history(ref=ref).events[0].git) == ("SHOP", None)
