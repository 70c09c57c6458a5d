from datetime import UTC, datetime


def test_it_tells_a_tasks_story_oldest_first(codex, owner):
    ref = codex.task("Fix the till")
    owner.update_task(ref=ref, status="done", comment="It was the fuse.\nMore on that later.")
    codex.note("Unrelated")
    story = [line.split(" ", 3)[3] for line in codex.text("history", ref=ref).splitlines()[1:]]
    assert story == [
        "codex task_created SHOP-1 'Fix the till' (status todo)",
        "owner task_updated SHOP-1 'Fix the till' (status done; revision 2)",
        "owner commented SHOP-1.1 'It was the fuse.'",
    ]


def test_it_filters_by_project_event_actor_and_time(codex, owner):
    codex.task()
    moment = datetime.now(UTC).isoformat()
    owner.note(project="FARM")
    assert codex.kinds(project="FARM") == ["project_created", "note_created"]
    assert codex.kinds(actor="Codex") == codex.kinds(event="task_created") == ["task_created"]
    assert codex.kinds(since=moment) == ["note_created"]
    assert "The actors are: codex, owner" in codex.refused("history", actor="codx")
    assert "Did you mean task_created?" in codex.refused("history", event="task_create")


def test_it_pages_backwards_from_the_latest(codex):
    refs = [codex.task(str(number)) for number in range(5)]
    latest = codex.history(event="task_created", limit=3)
    earlier = codex.history(event="task_created", limit=3, cursor=latest.next_cursor)
    assert (latest.earlier, earlier.earlier, earlier.next_cursor) == (2, 0, None)
    assert [event.ref for event in earlier.events + latest.events] == refs
