from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat import catalog
from afterchat.domain import times
from afterchat.errors import AfterchatError, Invalid
from afterchat.ops import gateway
from afterchat.schemas.notes import CreateNote, UpdateNote
from afterchat.schemas.search import Search
from afterchat.schemas.tasks import CreateTask, UpdateTask
from afterchat.schemas.workspaces import Exec


@pytest.mark.parametrize(
    "tags", [["x", "y"], '["x","y"]', "x, y", "['x', 'y']", "[x, y]", "#X;Y,", ["x", "", None, "y"]]
)
def test_a_list_is_understood_however_it_is_written(tags):
    assert CreateTask.parse({"title": "t", "tags": tags}).tags == ["x", "y"]


@pytest.mark.sqlite
def test_what_is_far_over_a_lists_limit_is_refused_before_its_items_are_read():
    for tags in (["\0"] * 300_000, "a," * 20_000, "a" * 3_000_000):
        with pytest.raises(Invalid, match=r"far too many.*Send fewer"):
            CreateTask.parse({"title": "t", "tags": tags})
    with pytest.raises(Invalid, match="Use a file"):
        Exec.parse({"workspace": "WS-1", "command": "true", "env": "A=a " * 100_000})


def test_criteria_are_split_at_lines_and_never_at_commas():
    def read(acceptance):
        return CreateTask.parse({"title": "t", "acceptance": acceptance}).acceptance

    assert read("- [ ] Fast, and safe\n2. Documented\n") == ["Fast, and safe", "Documented"]
    assert read("[docs] are current") == ["[docs] are current"]


def test_numbers_and_empty_optionals_are_understood():
    search = Search.parse({"query": 8000, "limit": "3", "project": None, "since": "", "tags": "", "status": " "})
    assert (search.query, search.limit, search.project, search.since, search.status) == ("8000", 3, None, None, ["all"])
    assert Search.parse({"query": "x", "limit": 10**30}).limit == 100


@pytest.mark.parametrize(
    ("word", "status"),
    [
        ("open", "todo"),
        ("in_progress", "doing"),
        ("In Progress", "doing"),
        ("CLOSED", "done"),
        ("won't fix", "dropped"),
    ],
)
def test_status_synonyms(word, status):
    assert UpdateTask.parse({"ref": "x", "status": word}).status == status


@pytest.mark.parametrize(
    ("model", "arguments", "message"),
    [
        (CreateTask, {"titel": "t"}, "Unknown argument 'titel'. Did you mean title?"),
        (CreateTask, {"title": "t", "description": "d"}, "Did you mean context?"),
        (CreateNote, {"title": "t", "content": "d"}, "Did you mean body?"),
        (CreateTask, {"title": "t", "status": "dong"}, "Did you mean doing?"),
        (CreateTask, {"title": "t", "status": "blocked"}, "blocked_by"),
        (CreateTask, {"title": {"a": 1}}, "title: should be a valid string"),
        (CreateTask, {"title": "a\x00b"}, "not UTF-8, at position 1"),
        (CreateNote, {"title": "t", "body": "a\ud800"}, "body holds a NUL, a lone surrogate"),
        (CreateNote, {"title": "t", "tags": '["\\u0000"]'}, "tags: an item holds a NUL"),
        (Search, {"query": "x", "limit": "many"}, "limit: should be a valid integer"),
        (Search, {"query": "x", "since": "01/02/2026"}, "is not a time. Use a span"),
        (Search, [], "one JSON object"),
    ],
)
def test_a_mistake_is_named_with_what_to_do(model, arguments, message):
    with pytest.raises(Invalid) as failure:
        model.parse(arguments)
    assert message in str(failure.value)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("12h", 12),
        ("90 min", 1.5),
        ("a week", 168),
        ("last week", 168),
        ("2 Days ago", 48),
        ("0s", 0),
        ("6M", 4320),
        ("6m", 0.1),
        ("3600000ms", 1),
        ("2 Mins", 1 / 30),
    ],
)
def test_a_span_counts_back_from_now(text, hours):
    before = datetime.now(UTC)
    assert before <= times.moment(text) + timedelta(hours=hours) <= datetime.now(UTC)


def test_an_offset_is_honoured():
    assert (
        times.moment("2026-03-01 09:00+08:00")
        == times.moment("2026-03-01t01:00z")
        == datetime(2026, 3, 1, 1, tzinfo=UTC)
    )


PLAUSIBLE = st.sampled_from(
    ["SHOP", "SHOP-1", "shop-n1", "SHOP-1.1", "all", "done", "1", "[", "0001-01-01", "t9_1e999_1"]
)
SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.text(st.characters(), max_size=8) | PLAUSIBLE
VALUES = SCALARS | PLAUSIBLE | st.lists(SCALARS, max_size=2) | st.dictionaries(st.text(max_size=2), SCALARS, max_size=1)


@pytest.mark.parametrize("operation", catalog.OPERATIONS.values(), ids=list(catalog.OPERATIONS))
def test_any_arguments_give_a_result_or_a_clear_error(owner, operation):
    from afterchat import render

    owner.update_task(ref=owner.task(), comment="x", link=owner.note(body="1"))
    fields = operation.args.model_fields
    required = st.fixed_dictionaries({name: PLAUSIBLE for name, field in fields.items() if field.is_required()})

    @given(required, st.dictionaries(st.sampled_from([*fields, "other"]), VALUES, max_size=2))
    def check(needed, others):
        try:
            assert render.text(gateway.call(owner.caller, operation.name, needed | others), 20_000)
        except AfterchatError as error:
            assert str(error).encode()

    check()


@pytest.mark.sqlite
@pytest.mark.parametrize(
    "ending",
    [
        '</body>\n<parameter name="kind">decision</parameter>',
        '</body>\n<parameter name="kind">decision</parameter>\n<parameter name="supersedes">["SHOP-N1"]',
        '</parameter>\n<parameter name="kind">decision',
        '\n<parameter name="kind">decision</parameter>\n</invoke>\n',
        '` </content>\n<parameter name="kind">decision</parameter>',
        "</body>\n<kind>decision</kind>",
    ],
)
def test_arguments_that_leaked_into_a_text_are_refused_by_name(ending):
    with pytest.raises(Invalid, match=r"body ends with the markup of other arguments, so these did not arrive: kind"):
        CreateNote.parse({"title": "t", "body": f"Use `Stripe`.{ending}"})


@pytest.mark.sqlite
def test_a_text_about_such_markup_is_kept_and_the_end_of_a_call_is_taken_off():
    leak = '</body>\n<parameter name="kind">decision</parameter>'
    xml = '<all><parameter name="a">1</parameter><parameter name="kind">2</parameter></all>'
    for body in (xml, f"```\n{leak}\n```", f"It ended in {leak}, and was saved.", "<html><body>Hi</body>\n</html>"):
        assert CreateNote.parse({"title": "t", "body": body}).body == body
    assert CreateNote.parse({"title": "t", "body": "Done.</body>\n</invoke>"}).body == "Done."
    assert UpdateNote.parse({"ref": "SHOP-N1", "old_text": leak, "new_text": ""}).old_text == leak


def test_a_criterion_keeps_a_number_that_is_part_of_its_words(codex):
    for written in ("404. pages are logged", ["404. pages are logged"], "- 404. pages are logged"):
        assert CreateTask.parse({"title": "t", "acceptance": written}).acceptance == ["404. pages are logged"]
    ref = codex.task(acceptance="1. Fast\n2. Safe\n3. Small\n404. pages are logged")
    sent_back = ["3. Smaller", "4. 404. pages are logged", "500) errors too"]
    saved = codex.update_task(ref=ref, if_revision=1, acceptance=sent_back)
    assert [(one.number, one.text) for one in saved.acceptance] == [
        (5, "Smaller"),
        (4, "404. pages are logged"),
        (6, "500) errors too"),
    ]


@pytest.mark.parametrize("field", ["context", "direction"])
def test_a_box_is_settled_by_a_ref_in_any_text(codex, field):
    ref = codex.task("With a box", status="doing", **{field: f"- [ ] The gate, as {codex.task()}"})
    assert codex.read(ref).loose_ends == []
