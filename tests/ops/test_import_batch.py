def record(source_id, **fields):
    return {"id": source_id, "line": 1, "title": f"Title of {source_id}", **fields}


def link(source_id, relation, target):
    return {"id": source_id, "line": 7, "relation": relation, "target": target}


def bring(actor, records=(), links=(), project="SHOP", **more):
    return actor.import_batch(project=project, source="beads", records=list(records), links=list(links), **more)


def test_the_sources_dates_and_authors_are_data_and_the_events_are_of_now(codex):
    comment = {
        "id": "bd-1x",
        "line": 1,
        "number": 1,
        "text": "Old words",
        "author": "ann",
        "created_at": "2020-01-02T00:00:00Z",
    }
    bring(
        codex, [record("bd-1x", author="bob", created_at="2020-01-01T00:00:00Z", status="done")], comments=[comment] * 2
    )
    task = codex.read("bd-1x")
    assert (task.ref, task.created_at.year, task.closed_at.year, task.origin.author) == ("SHOP-1", 2020, 2020, "bob")
    assert (task.entries[0].source_author, task.entries[0].created_at.day) == ("ann", 2)
    assert codex.kinds(ref="SHOP-1", since="1h", actor="codex") == ["task_created", "commented"]
    assert codex.found("bd-1x") == codex.found("what of bd-1x now") == ["SHOP-1"]


def test_a_repeat_changes_nothing_and_undoes_no_later_edit(owner):
    records, links = [record("a-1"), record("a-2"), record("a-3")], [link("a-1", "blocked_by", "a-2")]
    bring(owner, records, links)
    owner.update_task(ref="SHOP-1", title="Edited", unlink="SHOP-2")
    owner.update_task(ref="SHOP-2", move_to="FARM")
    owner.purge(ref="SHOP-3")
    head = owner.validate_ledger().head
    report = bring(owner, records, links)
    assert (report.tasks, report.links, report.unchanged, report.skipped) == (0, 0, 3, [])
    assert owner.validate_ledger().head == head


def test_a_record_that_changed_in_the_source_follows_it(codex):
    bring(codex, [record("a-1", version="1")])
    [followed] = bring(codex, [record("a-1", status="done", version="2")]).followed
    assert followed.reason == "SHOP-1: status is now done"
    assert codex.kinds(ref="SHOP-1") == ["task_created", "task_updated"]


def test_a_link_that_cannot_be_made_is_reported_and_the_rest_are_made(codex):
    links = [
        link("a-1", "blocked_by", "a-2"),
        link("a-2", "blocked_by", "a-1"),
        link("a-1", "parent", "a-2"),
        link("a-1", "parent", "a-3"),
        link("a-3", "related", "a-4"),
    ]
    report = bring(codex, [record("a-1"), record("a-2"), record("a-3")], links)
    assert report.links == 2
    for remark, words in zip(report.skipped, ["circle", "another parent", "a-4 is not among"], strict=True):
        assert (remark.line, words in remark.reason) == (7, True)
    assert bring(codex, [record("a-4")], links[-1:]).links == 1


def test_a_project_that_is_named_is_created(codex):
    assert bring(codex, [record("a-1")], project="NEW").project_created
    assert bring(codex, [record("a-1")]).tasks == 1
    assert "No project was given" in codex.refused("import_batch", source="beads")


def test_an_old_id_is_for_reading_and_never_takes_a_write(codex):
    report = bring(codex, [record("shop-2"), record("shop-1"), record("12")])
    assert [remark.id for remark in report.adjusted] == ["shop-2", "shop-1"]
    assert codex.found("shop-1") == ["SHOP-1", "SHOP-2"]
    assert "was imported as SHOP-3" in codex.refused("update_task", ref="12", status="done")


def test_a_date_that_could_not_be_read_back_is_refused(codex):
    records = [record("a-1", created_at="0001-01-01T00:00:00+10:00")]
    assert "between 1900 and 2999" in codex.refused("import_batch", project="SHOP", source="x", records=records)


def test_a_comment_that_took_a_deleted_ones_number_is_brought_in_once(codex):
    def comments(*days):
        return [
            {"id": "a-1", "line": 1, "number": n, "text": f"Of day {day}", "created_at": f"2026-03-0{day}T00:00:00Z"}
            for n, day in enumerate(days, 1)
        ]

    bring(codex, [record("a-1")], comments=comments(1, 2))
    assert [bring(codex, comments=comments(2, 3)).comments for _ in range(2)] == [1, 0]
    assert bring(codex, comments=comments(2, 3, 4)).comments == 1
    assert [one.text for one in codex.read("SHOP-1").entries] == [f"Of day {day}" for day in (1, 2, 3, 4)]
