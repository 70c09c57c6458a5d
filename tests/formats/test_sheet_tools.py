"""The sheets that other trackers export."""

from collections import defaultdict

import pytest

from afterchat.errors import Refused
from afterchat.formats import words
from afterchat.formats.dates import DateReader
from tests.support.importing import by_id, edges, read

pytestmark = pytest.mark.sqlite


def statuses(backlog):
    return [record.status for record in backlog.records]


def edges_by_title(backlog):
    titles = {record.id: record.title for record in backlog.records}
    return {(titles[one], relation, titles[other]) for one, relation, other in edges(backlog)}


def test_jiras_links_are_made_once_and_in_their_direction():
    backlog = read(
        "Summary,Issue key,Issue id,Inward issue link (Blocks),Inward issue link (Blocks),Outward issue link (Blocks),"
        "Inward issue link (Cloners),Outward issue link (Cloners),Parent,Custom field (Epic Link),Labels,Labels\n"
        "Epic,S-1,101,,,,,,,,,\n"
        "Pay,S-2,102,S-3,S-4,,,,,S-1,ui,cart\n"
        "Key,S-3,103,,,S-2,,S-4,102,,,\n"
        "Form,S-4,104,,,S-1,S-3,,,,,\n"
    )
    assert sorted((link.id, link.relation, link.target) for link in backlog.links) == [
        ("S-1", "blocked_by", "S-4"),
        ("S-2", "blocked_by", "S-3"),
        ("S-2", "blocked_by", "S-4"),
        ("S-2", "parent", "S-1"),
        ("S-3", "parent", "S-2"),
        ("S-3", "related", "S-4"),
    ]
    assert by_id(backlog)["S-2"].tags == ["ui", "cart"]
    assert "- outward issue link (cloners): S-4" in by_id(backlog)["S-3"].text


def test_a_parent_that_is_not_in_the_file_is_named_by_its_key():
    assert edges(read("Résumé,Clé de ticket,Parent,Clé parent\nPay,S-2,101,S-1\n")) == {("S-2", "parent", "S-1")}


def test_a_blocking_link_of_unknown_direction_is_not_guessed_at():
    sheet = "Summary,Issue key,Bejövő (Blocks)\nPay,S-1,S-2\nKey,S-2,\n"
    with pytest.raises(Refused, match=r"--column 'blocked_by=Bejövő \(Blocks\)'"):
        read(sheet)
    assert edges(read(sheet, columns=("blocked_by=Bejövő (Blocks)",))) == {("S-1", "blocked_by", "S-2")}


@pytest.mark.parametrize(
    ("status", "resolution", "category", "expected"),
    [
        ("Done", "Won't Do", "Done", "dropped"),
        ("Closed", "Cannot Reproduce", "", "dropped"),
        ("Closed", "Fixed", "", "done"),
        ("In production", "", "Done", "done"),
        ("In production", "Done", "", "done"),
        ("With the supplier", "", "In Progress", "doing"),
        ("Resolved", "", "In Progress", "review"),
        ("Backlog", "", "In Progress", "backlog"),
        ("Cancelled", "Done", "Done", "dropped"),
        ("Reopened", "Won't Do", "To Do", "todo"),
    ],
)
def test_jiras_status_resolution_and_category_decide_together(status, resolution, category, expected):
    backlog = read(f"Summary,Issue key,Status,Resolution,Status Category\nPay,S-1,{status},{resolution},{category}\n")
    assert (statuses(backlog), backlog.adjusted) == ([expected], [])


def test_jiras_comments_have_their_date_and_author():
    backlog = read(
        "Summary,Issue key,Reporter,Reporter Id,Comment,Comment,Comment\n"
        'Pay,S-1,Ada King,70:ab,"03/Dec/25 2:46 PM;70:ab;One; two\nthree",'
        "04/Dec/25 9:00 AM;bob;Yes,first;second;third\n"
    )
    assert [(one.text, one.author, one.created_at and one.created_at.hour) for one in backlog.comments] == [
        ("One; two\nthree", "Ada King", 14),
        ("Yes", "bob", 9),
        ("first;second;third", "", None),
    ]


@pytest.mark.parametrize(
    ("header", "done", "doing", "date"),
    [
        ("Resumen,Clave de incidencia,Estado,Creada,Enlace entrante", "Finalizada", "En curso", "03/dic/25 2:46 PM"),
        ("Zusammenfassung,Vorgangsschlüssel,Status,Erstellt,Eingehend", "Fertig", "In Arbeit", "03/Dez./25 2:46 PM"),
        ("Résumé,Clé de ticket,État,Création,Lien du ticket entrant", "Terminé(e)", "En cours", "03/déc./25 2:46 PM"),
        ("Resumo,Chave da item,Status,Criado,Link de entrada", "Concluído", "Em andamento", "03/dez/25 2:46 PM"),
        ("Riepilogo,Chiave ticket,Stato,Creato,Link in entrata", "Fatto", "In corso", "03/dic/25 14:46"),
        ("Samenvatting,Issuesleutel,Status,Aangemaakt,Inkomend", "Gereed", "Bezig", "3 december 2025 14:46"),
        ("Podsumowanie,Klucz zgłoszenia,Status,Utworzono,Wewnętrzne łącze", "Gotowe", "W toku", "03/gru/25 2:46 PM"),
        ("Souhrn,Klíč požadavku,Stav,Vytvořeno,Příchozí", "Hotovo", "Probíhá", "03/pro/25 2:46 odp."),
        ("Тема,Ключ проблемы,Статус,Создано,Входящая связь", "Готово", "В работе", "3 декабря 2025 г. 14:46"),
        ("要約,課題キー,ステータス,作成日,内向きのリンク", "完了", "進行中", "2025/12/03 午後2:46"),
        ("概要,问题关键字,状态,创建日期,向内链接", "已完成", "处理中", "03/十二月/25 2:46 下午"),
        ("요약,이슈 키,상태,만듦,내부 이슈 링크", "완료", "진행 중", "03/12월/25 2:46 오후"),
    ],
)
def test_jira_in_other_languages(header, done, doing, date):
    backlog = read(f"{header} (Blocks)\nA,S-1,{done},{date},\nB,S-2,{doing},{date},S-1\n")
    assert statuses(backlog) == ["done", "doing"]
    assert backlog.records[0].created_at.isoformat() == "2025-12-03T14:46:00+00:00"
    assert (edges(backlog), backlog.adjusted, backlog.notices) == ({("S-2", "blocked_by", "S-1")}, [], [])


@pytest.mark.parametrize("kind", ["statuses", "priorities", "boxes", "resolutions", "columns", "links"])
def test_no_word_has_two_meanings(kind):
    meanings = defaultdict(set)
    for language in words.data("words.toml").values():
        for meaning, names in language.get(kind, {}).items():
            for word in words.listed(names):
                meanings[word].add(meaning)
    assert {word: found for word, found in meanings.items() if len(found) > 1 or not word} == {}


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("3 de diciembre de 2025", "2025-12-03 00:00"),
        ("Mittwoch, 3. Dezember 2025 um 14:46 Uhr", "2025-12-03 14:46"),
        ("01/сен/26 12:05 AM", "2026-09-01 00:05"),
        ("2025年12月3日", "2025-12-03 00:00"),
        ("December 3, 2025 2:46 PM (GMT+2)", "2025-12-03 12:46"),
        ("3 dic 2025 2:46 p. m.", "2025-12-03 14:46"),
        ("3 Dec 2025 14:46 CET", "2025-12-03 13:46"),
        *((part, None) for part in ("diciembre 2025", "3 dic", "3 dic 14:46", "31/feb/25", "3 dicho 2025")),
        # October in Croatian, and November in Czech and Polish.
        ("3 listopada 2025", None),
    ],
)
def test_only_a_whole_date_is_read(given, expected):
    time = DateReader([], None).read("created", given, "")
    assert (time and f"{time:%Y-%m-%d %H:%M}") == expected


def test_a_short_date_in_a_japanese_sheet_may_begin_with_its_year():
    sheet = "要約,作成日\nA,25/12/03\n"
    with pytest.raises(Refused, match="--dates ymd"):
        read(sheet)
    assert str(read(sheet, dates="ymd").records[0].created_at.date()) == "2025-12-03"


def test_asana():
    backlog = read(
        "Task ID,Created At,Completed At,Last Modified,Name,Section/Column,Assignee,Start Date,Parent task,"
        "Blocked By (Dependencies),Blocking (Dependencies)\n"
        '1,,2025-01-02,,"Cut, then glue",Doing,,,,,Paint\n'
        "2,,,,Sand,Doing,,,,,\n"
        '3,,,,Paint,Workshop,Ada King,2999-01-01,,"Cut, then glue, Sand",\n'
        "4,,,,Buy paint,,,,Paint,2,\n"
    )
    assert statuses(backlog) == ["done", "doing", "todo", "todo"]
    assert edges(backlog) == {("4", "parent", "3"), *((one, "blocked_by", other) for one, other in ("31", "32", "42"))}
    paint = by_id(backlog)["3"]
    assert (paint.assignee, paint.not_before.year, paint.tags) == ("ada-king", 2999, ["section:workshop"])


@pytest.mark.parametrize(
    ("column", "values"),
    [
        ("Progress", ["Not started", "In progress", "Completed"]),
        ("% Complete", ["0%", "1%", "100%"]),
        ("% Complete", ["0", "1", "100"]),
        ("% Completed", ["", "0.5", "1"]),
        ("進捗率", ["０", "5.0E-01", "１００％"]),
        ("Status", ["0%", "50 %", "100%"]),
    ],
)
def test_progress_is_a_status(column, values):
    backlog = read(
        f"Task Name,Bucket Name,{column}\n" + "".join(f"T{n},Design,{one}\n" for n, one in enumerate(values))
    )
    assert (statuses(backlog), backlog.adjusted) == (["todo", "doing", "done"], [])


def test_trello():
    backlog = read(
        "Card ID,Card Name,Labels,List Name,Archived,Due Complete\n"
        'a,Pay,"Cart (green), UI (sky_dark)",Doing,false,false\n'
        "b,Book,,Doing,true,false\nc,Print,,Done 🎉,true,false\n"
        "d,Call,,Doing,false,true\ne,Read,,Marketing,false,false\n"
    )
    assert statuses(backlog) == ["doing", "dropped", "done", "done", "backlog"]
    assert (backlog.records[0].id, backlog.records[0].tags) == ("a", ["cart", "ui"])


def test_clickup():
    backlog = read(
        "Task ID,Task Name,Task Content,Status,Parent ID,Assignees,Tags,Priority,Comments\n"
        'a,Pay,null,complete,null,"[Ada King,Bob]","[ui,cart]",1,'
        '"[{""text"":""Yes"",""by"":""bob"",""date"":1756890000000}]"\n'
        "b,Book,,to do,a,[],[],null,[]\n"
    )
    pay, book = backlog.records
    assert (pay.assignee, pay.tags, pay.priority, book.text) == ("ada-king", ["ui", "cart"], "urgent", "")
    assert [(one.text, one.author, one.created_at.year) for one in backlog.comments] == [("Yes", "bob", 2025)]
    assert edges(backlog) == {("b", "parent", "a")}


def test_todoist():
    backlog = read(
        "TYPE,CONTENT,PRIORITY,INDENT,RESPONSIBLE,DATE\nmeta,view_style=list,,,,\nsection,Kitchen,,,,\n"
        "task,Pack,1,1,Ada (12),every day\nnote,Mind the glass,,,,\ntask,Wrap,4,2,,\ntask,Carry,4,1,,\n"
    )
    assert [(one.title, one.priority, one.assignee) for one in backlog.records] == [
        ("Pack", "urgent", "ada"),
        ("Wrap", "normal", None),
        ("Carry", "normal", None),
    ]
    assert (backlog.comments[0].text, backlog.records[0].tags) == ("Mind the glass", ["section:kitchen"])
    assert (edges_by_title(backlog), backlog.adjusted) == ({("Wrap", "parent", "Pack")}, [])


def test_azure_devops_tree():
    backlog = read(
        "ID,Work Item Type,Title 1,Title 2,Title 3,State\n"
        "1,Epic,Shop,,,Committed\n2,Feature,,Cart,,Approved\n3,Task,,,Form,Removed\n4,Feature,,Pay,,Closed\n"
    )
    assert statuses(backlog) == ["doing", "todo", "dropped", "done"]
    assert edges(backlog) == {("2", "parent", "1"), ("3", "parent", "2"), ("4", "parent", "1")}


def test_notion_names_a_related_page_by_its_title_and_address():
    backlog = read(
        "Name,Status,Parent item,Blocked by\nShop,In progress,,\nKey,Done,,\n"
        'Pay,Not started,Shop (https://www.notion.so/Shop-1a?pvs=21),"Key (Key%201b.md), Shop (Shop%201a.md)"\n'
    )
    assert edges_by_title(backlog) == {
        ("Pay", "parent", "Shop"),
        ("Pay", "blocked_by", "Key"),
        ("Pay", "blocked_by", "Shop"),
    }


@pytest.mark.parametrize("number", ["Task #", "S.No"])
def test_a_link_may_name_a_row_by_its_running_number(number):
    backlog = read(f"{number},Task,Dependencies\n1,Cut,None\n2,Glue,1\n")
    assert edges_by_title(backlog) == {("Glue", "blocked_by", "Cut")}


def test_gitlab():
    [task] = read("Title,Issue ID,State,Created At (UTC),Closed At (UTC)\nPay,7,Closed,2025-01-02,2025-03-04\n").records
    assert (task.id, task.status, task.created_at.month, task.closed_at.month) == ("7", "done", 1, 3)


def test_mondays_groups_and_subitems():
    backlog = read(
        "Launch,,,\nThis week,,,\nName,Person,Status,\nPay,ada,Working on it,\n"
        "Subitems,Name,Owner,Status\n,Form,bob,Done\n"
        "Book,,Stuck,\n,,,\nLater,,,\nName,Person,Status,\nPrint,,,\n"
    )
    assert [(one.title, one.status, one.assignee, one.tags) for one in backlog.records] == [
        ("Pay", "doing", "ada", ["section:this week"]),
        ("Form", "done", "bob", ["section:this week"]),
        ("Book", "backlog", None, ["section:this week"]),
        ("Print", "todo", None, ["section:later"]),
    ]
    assert edges_by_title(backlog) == {("Form", "parent", "Pay")}


def test_a_teams_own_status_column_beside_the_boxes_says_what_an_empty_box_does_not():
    backlog = read(
        "name,completed,Status (Global)\n"
        "Pay,false,Backlog\nShip,false,In Progress\nPack,true,In Progress\nMail,false,\nSign,false,Done\nGo,true,Zz\n"
    )
    assert statuses(backlog) == ["backlog", "doing", "done", "todo", "backlog", "done"]
    assert "The status was read from the column 'Status (Global)'" in " ".join(backlog.notices)


def test_a_column_about_something_else_leaves_the_status_to_the_boxes():
    assert statuses(read("Task,Done,Marital status\nCall Ann,no,Single\nCall Bo,yes,Married\n")) == ["todo", "done"]


def test_a_guessed_status_column_beside_the_boxes_closes_no_task():
    assert statuses(read("Task,Done,Review status\nPay,no,Rejected\nShip,yes,Rejected\n")) == ["backlog", "done"]
