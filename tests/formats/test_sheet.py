import pytest

from afterchat.errors import Refused
from tests.support.importing import by_id, edges, read

pytestmark = pytest.mark.sqlite
CLEAN = (
    "ID,Title,Description,Status,Priority,Labels,Created,Due date,Parent,Size\n"
    'A-1,Починить корзину,"Первая строка\nи вторая строка",Done,High,"ui, cart",2025-03-14,2025-04-02,,3\n'
    "A-2,Проверить оплату картой,'- всё сразу,In Progress,,,2025-03-02,,A-1,\n"
)


def test_each_column_finds_its_home_and_the_rest_is_kept_in_the_text():
    backlog = read(CLEAN)
    first, second = by_id(backlog)["A-1"], by_id(backlog)["A-2"]
    assert (first.status, first.priority, first.tags, first.created_at.day) == ("done", "high", ["ui", "cart"], 14)
    assert first.text == "Первая строка\nи вторая строка\n\nFrom the sheet:\n- due date: 2025-04-02\n- size: 3"
    assert (second.line, second.status, second.text) == (4, "doing", "- всё сразу")
    assert edges(backlog) == {("A-2", "parent", "A-1")}


def test_a_box_is_read_in_excels_own_language_and_what_has_no_home_is_named():
    backlog = read("Teendő;Done;Leírás\nA;IGAZ;x\nB;HAMIS;\nC;félig;\n", title_column="Teendő")
    assert [one.status for one in backlog.records] == ["done", "todo", "backlog"]
    assert [(one.line, "'félig' is neither" in one.reason) for one in backlog.adjusted] == [(4, True)]
    assert "only in the text: 'Leírás'." in backlog.notices[-1]


def dated(*spellings):
    text = CLEAN
    for iso, spelling in zip(("2025-03-14", "2025-04-02", "2025-03-02"), spellings, strict=True):
        text = text.replace(iso, spelling)
    return text


@pytest.mark.parametrize(
    "saved",
    [
        *(CLEAN.encode(encoding) for encoding in ("utf-8-sig", "utf-16", "utf-16-le", "cp1251")),
        *(CLEAN.replace("\n", end) for end in ("\r\n", "\r")),
        *(CLEAN.replace(",", mark).replace(f"ui{mark}", "ui,") for mark in ";\t|"),
        "sep=,\n" + CLEAN,
        f"```csv\n{CLEAN}```\n",
        ",,\n\n" + CLEAN.replace("\nA-2", "\n,,,\n\nA-2") + ",,,,\n",
        CLEAN.replace("ID,Title,Description", "id, TITLE ,description").replace("Done", "DONE").rstrip(),
        dated("14/03/2025", "02/04/2025", "02/03/2025"),
        dated("3/14/25", "4/2/25", "3/2/25"),
        dated("14. 3. 2025", "2-Apr-25", '"March 2, 2025"'),
        dated("45730", "20250402", "Sun Mar 02 2025 02:00:00 GMT+0200 (Eastern European Standard Time)"),
    ],
)
def test_a_sheet_as_people_save_it_reads_like_a_clean_one(saved):
    def seen(backlog):
        return [record.model_dump(exclude={"line"}) for record in backlog.records], edges(backlog), backlog.skipped

    assert seen(read(saved)) == seen(read(CLEAN))


def test_a_date_that_could_be_either_is_not_guessed_at():
    sheet = "title,created\nOne,01/02/2025\n"
    with pytest.raises(Refused, match=r"'01/02/2025' \(line 2, created\).*--dates dmy"):
        read(sheet)
    with pytest.raises(Refused, match="both ways"):
        read(sheet + "Two,13/02/2025\nThree,02/13/2025\n")
    assert [read(sheet, dates=order).records[0].created_at.month for order in ("dmy", "mdy")] == [2, 1]


def test_what_is_skipped_or_adjusted_has_its_line():
    backlog = read(
        "id,title,status,created\n1,,\n2,Two,pondering,May\n2,Other\n3,Three,,,more\nid,title,status,created"
    )
    assert [(one.line, one.reason) for one in backlog.skipped] == [(6, "it repeats the header"), (2, "it has no title")]
    assert sorted(one.line for one in backlog.adjusted) == [3, 3, 3, 5]
    assert "- created: May\n- status: pondering" in backlog.records[0].text


def test_a_status_can_come_from_a_box_or_a_date():
    backlog = read("task,done,canceled\nOne,TRUE,\nTwo,FALSE,\nThree,,2025-01-01\n")
    assert [record.status for record in backlog.records] == ["done", "todo", "dropped"]


def test_numbers_and_accents_saved_another_way_are_no_change():
    saved = ('id,title,size\n1,Café,"1,200.50"\n', "id;title;size\n1.0;Cafe\u0301;1 200,5\n")
    assert len({(record.id, record.version) for sheet in saved for record in read(sheet).records}) == 1


def test_what_cannot_be_read_is_named():
    with pytest.raises(Refused, match="no rows below"):
        read("id,title\n")
    with pytest.raises(Refused, match="--title-column"):
        read("id,type,status\n1,Task,Todo\n2,Bug,Done\n")
    with pytest.raises(Refused, match="line 3 is never closed"):
        read('title,notes\nOne,\nTwo,"open\nThree,\n')
    with pytest.raises(Refused, match="--title-column"):
        read("Teendő;Állapot\nEgy;\n")
    assert read("Teendő;Állapot\nEgy;\n", title_column="teendő").records[0].title == "Egy"


@pytest.mark.parametrize(
    ("given", "assignee"),
    [
        ("José Núñez", "jose-nunez"),
        ("Иван Петров", "ivan-petrov"),
        ("ada@example.com", "ada"),
        ("Ada King <ada@example.com>", "ada-king"),
        ("ada; bob", "ada"),
        ("x" * 100, "x" * 64),
        *((nobody, None) for nobody in ("Unassigned", "Nicht zugewiesen", "me", "-", "2025-01-02", "🙂")),
    ],
)
def test_any_name_is_assigned_as_it_can_be_and_kept_whole(given, assignee):
    [task] = read(f"Title,Assignee\nPay,{given}\n").records
    assert (task.assignee, task.text) == (assignee, f"From the sheet:\n- assignee: {given}")


def test_only_a_start_in_the_future_holds_an_open_task_back():
    backlog = read("Title,Status,Start date\nA,Todo,2999-01-02\nB,Todo,01/02/2020\nC,Done,2999-01-02\nD,Todo,soon\n")
    assert [one.not_before and one.not_before.year for one in backlog.records] == [2999, None, None, None]
    assert [one.line for one in backlog.adjusted] == [5]
    with pytest.raises(Refused, match="--dates"):
        read("Title,Start date\nA,01/02/2999\n")
