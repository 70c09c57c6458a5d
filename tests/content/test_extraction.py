"""In this process, for speed. `test_isolated.py` has the child."""

import bz2
import gzip
import io
import json
import lzma
import struct
import zipfile
import zlib

import docx
import openpyxl
import pytest
from docx.oxml.parser import parse_xml

from afterchat.content import archives, encodings, extraction, media, text
from afterchat.domain import limits
from tests.support.files import as_bytes, image, log, sample, tarred, zipped

pytestmark = pytest.mark.sqlite
RUSSIAN, CZECH = "Отложили миграцию", "Příliš žluťoučký kůň úpěl ďábelské ódy"


@pytest.fixture
def extract(tmp_path):
    def run(content, name="", encoding=""):
        (source := tmp_path / "source").write_bytes(as_bytes(content))
        found = extraction.extract(source, tmp_path / "text", name, "", encoding, True)
        whole = (tmp_path / "text" if found.sha256 else source).read_bytes()
        found.texts = {part.name: text.shown(whole[part.start : part.end]).rstrip("\n") for part in found.parts}
        found.text = found.texts.get("")
        found.why = {part.name: part.why_no_text for part in found.parts if part.why_no_text}
        return found

    return run


@pytest.mark.parametrize(
    ("words", "encoding"),
    [
        *((RUSSIAN, name) for name in ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32")),
        *((RUSSIAN, name) for name in ("cp1251", "koi8-r", "cp866")),
        *(("отложили миграцию базы", name) for name in ("cp1251", "koi8-r")),
        ("GIF89a is how one begins", "utf-8"),
        *((words, "cp1250") for words in (CZECH, "Příliš žluťoučký kůň", "Zażółć gęślą jaźń")),
        *(("ПОСТАВЩИК ОТЛОЖИЛ ОТГРУЗКУ ТОВАРА", name) for name in ("cp1251", "koi8-r")),
        ("PŘESUNULI JSME DATABÁZI NA NOVÝ SERVER", "cp1250"),
        ("LE CAFÉ EST FERMÉ", "cp1252"),
        ("mañana será otro día", "cp1252"),
        *(("Perché è così", name) for name in ("cp1252", "utf-8", "utf-8-sig", "utf-16")),
        *((words, "cp1252") for words in ("Le café est fermé", "Città e università", "Call Müller", "It costs £5")),
        ("It’s 5 € – “ok”", "cp1252"),
        ("明天迁移数据库", "gbk"),
        ("明天遷移資料庫，請先備份", "big5"),
        *(("明日データベースを移行します", name) for name in ("shift_jis", "euc-jp")),
        ("plain words", "utf-16-le"),
    ],
)
@pytest.mark.parametrize("line_end", ["\n", "\r\n", "\r"])
def test_a_text_reads_the_same_however_it_was_saved(extract, words, encoding, line_end):
    assert extract(f"{words}{line_end}{line_end}2".encode(encoding)).text == f"{words}\n\n2"


@pytest.mark.parametrize("encoding", ["cp1251", "koi8-r"])
def test_one_russian_line_at_the_end_of_a_long_log_decides_its_encoding(extract, encoding):
    content = log(30_000, L30000="2026-03-04 ERROR Ошибка соединения с базой")
    assert extract(content.encode(encoding)).text == content.rstrip()


def test_a_utf8_letter_may_lie_across_two_pieces(extract):
    assert extract("a" * (encodings.PIECE - 1) + "é").parts[0].encoding == "utf-8"


def test_a_stray_byte_or_a_run_of_nuls_does_not_spoil_a_log(extract):
    found = extract(f"{RUSSIAN}\n".encode() + b"\xff\n\x1b[31mred\rbar\n" + b"\0" * 3 + log(5).encode())
    assert found.text.split("\n")[:4] == [RUSSIAN, "�", "red\rbar", "���" + log(1).strip()]
    assert found.sha256 is None


def test_a_stated_encoding_settles_a_guess_and_never_overrules_utf8(extract):
    assert extract("да".encode("koi8-r"), encoding="koi8-r").text == "да"
    assert extract("да", encoding="koi8-r").text == "да"
    assert extract(RUSSIAN.encode("cp1251"), encoding="utf-8").text == RUSSIAN
    assert extract(RUSSIAN.encode("utf-16-be"), encoding="utf-16").text == RUSSIAN
    assert extract("8=FIX\x019=5\x0135=A\x01", encoding="utf-8").text == "8=FIX\x019=5\x0135=A\x01"
    assert extract('<meta charset="koi8-r"><p>да'.encode("koi8-r"), "a.html").text == "да"


def test_html_reads_as_what_a_browser_shows(extract):
    page = (
        "<title>Shop</title><style>p{}</style><h1>Prices</h1><script>run()</script><p>Tea &amp; <b>cups</b><ul><li>a_b"
    )
    assert extract(page, "prices.html").text == "Shop\n\n# Prices\n\nTea & **cups**\n\n- a_b"
    assert extract("<script>run()</script>", "app.html").text == "<script>run()</script>"
    assert extract("<div>" * 5000 + "deep", "deep.html").text == "deep"
    assert extract("<html>{{ code }}", "page.jinja").text == "<html>{{ code }}"


def test_json_keeps_its_lines_and_loses_its_escapes(extract):
    written = json.dumps({"why": (why := RUSSIAN + "\xa0👨\u200d🔧"), "path": "C:\\u0416", "odd": "\ud800\n"}, indent=1)
    assert extract(written, "a.json").text == written.replace(json.dumps(why), f'"{why}"')


def test_minified_json_gets_lines_and_keeps_every_token(extract):
    minified = '{"a":1.10,"a":[],"b":"{,:\\"}","c":[' + ",".join(["12345678901234567890"] * 200) + "]}"
    found = extract(minified, "a.json").text
    assert found.startswith('{\n "a": 1.10,\n "a": [],\n "b": "{,:\\"}",\n "c": [\n  12345678901234567890,\n')
    assert "".join(found.split()) == minified


def test_a_pdf_is_read_by_page(extract):
    found = extract(sample("report.pdf"))
    assert (found.media_type, len(found.parts[0].pages)) == (media.PDF, 3)
    assert found.text.encode()[found.parts[0].pages[1] :].decode().startswith("Причина\nМиграцию базы отложили")
    assert "Příliš velká dávka" in found.text


def test_office_files_are_read_with_their_tables_notes_and_results(extract):
    assert {"# Отчёт о сбое оплаты", "db-1\t16 ГБ", "По часам платёжного шлюза."} < {
        *extract(sample("report.docx")).text.split("\n")
    }
    assert extract(sample("stock.xlsx")).text.split("\n")[2:] == [
        *("row 2\tЧайник\t3\t0.1\t0.3\t2026-03-04", "row 4\tKettle lid\t\t12.5", "# Notes", "row 1\tCounted twice"),
    ]
    deck = extract(sample("plan.pptx"))
    assert deck.text.endswith("Риски\nПростой\t40 минут\nGrouped remark\n[notes]\nSay it slowly")
    assert (deck.media_type, len(deck.parts[0].pages)) == (media.PPTX, 2)


def test_tracked_changes_read_as_accepted_and_form_fields_as_filled(extract):
    document = docx.Document()
    names = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    paragraph = document.add_paragraph("Port ")._p
    paragraph.append(parse_xml(f"<w:del {names}><w:r><w:delText>8000</w:delText></w:r></w:del>"))
    paragraph.append(parse_xml(f"<w:ins {names}><w:r><w:t>9000</w:t></w:r></w:ins>"))
    cells = document.add_table(1, 2).rows[0].cells
    cells[0].text, cells[1].text = "Amount", "12"
    cells[1]._tc.addprevious(control := parse_xml(f"<w:sdt {names}><w:sdtContent/></w:sdt>"))
    control[0].append(cells[1]._tc)
    document.save(saved := io.BytesIO())
    assert extract(saved.getvalue()).text == "Port 9000\nAmount\t12"


@pytest.mark.parametrize(
    ("value", "number_format", "shown"),
    [
        (25, r"0\%", "25%"),
        (25.5, '0.0" %"', "25.5%"),
        (25, '0"%;"', "25%"),
        (25, "0_%", "25"),
        (0.25, "0%_)", "25%"),
        (0.25, '0.00%" a year"', "25%"),
        (-0.25, "0%;[Red](0%)", "-25%"),
        (5, "0;0%", "5"),
        (25, r"[>1]0\%;0%", "25%"),
        (0.25, r"[>1]0\%;0%", "25%"),
        (True, "0%", "True"),
    ],
)
def test_only_a_bare_percent_sign_in_a_format_multiplies(extract, value, number_format, shown):
    book = openpyxl.Workbook()
    book.active.append([value])
    book.active["A1"].number_format = number_format
    book.save(saved := io.BytesIO())
    assert extract(saved.getvalue()).text == f"# Sheet\nrow 1\t{shown}"


def test_a_formula_that_was_never_worked_out_reads_as_itself(extract):
    book = openpyxl.Workbook()
    book.active.append([2, "=A1*2", 0.15])
    book.active["C1"].number_format = "0%"
    book.create_sheet("Old").sheet_state = "hidden"
    book.save(saved := io.BytesIO())
    assert extract(saved.getvalue()).text == "# Sheet\nrow 1\t2\t=A1*2\t15%\n# Old (hidden)"


@pytest.mark.parametrize(
    ("content", "name", "media_type"),
    [
        (sample("report.pdf"), "report.txt", media.PDF),
        (sample("report.docx"), "report.zip", media.DOCX),
        (zipped({"a": "a"}), "report.docx", media.ZIP),
        ("<!DOCTYPE html><p>Sign in", "report.pdf", media.HTML),
        ("just words", "report.pdf", media.TEXT),
        (image((1, 1), "JPEG"), "photo.png", "image/jpeg"),
        (bytes(range(256)), "notes.txt", media.BINARY),
    ],
    ids=range(7),
)
def test_the_bytes_decide_the_type_and_a_wrong_name_is_pointed_out(extract, content, name, media_type):
    assert extract(content, name).media_type == media_type
    assert media_type in media.mislabel(name, media_type)


@pytest.mark.parametrize("name", ["report.pdf", "report.docx", "stock.xlsx", "plan.pptx", "locked.zip"])
def test_a_file_that_is_cut_short_says_so(extract, name):
    found = extract(sample(name)[: len(sample(name)) // 2], name)
    assert "cut short" in found.why_no_text
    assert not found.parts


def test_what_is_encrypted_says_so(extract):
    assert "encrypted" in extract(sample("locked.pdf")).why_no_text
    assert "encrypted" in extract(b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), "a.docx").why_no_text
    archive = extract(sample("locked.zip"))
    assert "encrypted" in archive.why["secret.txt"]
    assert archive.texts["open.txt"] == "open words"


COMPRESSORS = [bytes, gzip.compress, bz2.compress, lzma.compress, archives.zstd.compress]


@pytest.mark.parametrize("compress", COMPRESSORS)
def test_a_tar_is_read_in_each_compression_and_not_at_all_when_cut_short(extract, compress):
    members = {"./logs/a.log": log(3000), "b.txt": RUSSIAN.encode("cp1251"), "link": None}
    whole = compress(tarred(members))
    found = extract(whole)
    assert found.texts == {"logs/a.log": log(3000).rstrip(), "b.txt": RUSSIAN, "link": ""}
    assert "a link" in found.why["link"]
    for end in (len(whole) // 2, len(whole.rstrip(b"\0")) - 8):
        cut = extract(whole[:end])
        assert "cut short" in cut.why_no_text
        assert not cut.parts


@pytest.mark.parametrize("compress", COMPRESSORS[1:])
def test_a_compressed_log_reads_as_the_log_also_inside_an_archive(extract, compress):
    assert extract(compress(b"one\ntwo\n")).text == "one\ntwo"
    assert extract(zipped({"a.log.1.gz": compress(b"one\ntwo\n")})).texts == {"a.log.1.gz": "one\ntwo"}


def test_each_member_is_read_as_a_file_would_be_and_a_bad_one_spoils_no_other(extract):
    members = {"a.pdf": sample("report.pdf"), "cut.pdf": sample("report.pdf")[:900], "in.zip": zipped({"x": "x"})}
    found = extract(zipped(members | {"folder/": "", "empty": "", "last.txt": "no newline"}))
    assert "Миграцию базы" in found.texts["a.pdf"]
    assert list(found.why) == ["cut.pdf", "in.zip"]
    assert (found.texts["last.txt"], found.lines[-2:]) == ("no newline", [(10, 0), (10, 1)])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_a_member_that_leads_out_is_named_and_never_unpacked(extract, tmp_path, pack):
    found = extract(pack({"../x": "out", "a/../../y": "out", "..\\z": "out", "/abs/ok\n.txt": "in"}))
    assert found.texts == {"../x": "", "a/../../y": "", "../z": "", "abs/ok_.txt": "in"}
    assert [part.entry for part in found.parts] == [None, None, None, 3]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["source", "text"]


def test_members_of_one_name_stay_apart(extract):
    found = extract(zipped([("a", "1"), ("a~2", "2"), ("./a", "3")]))
    assert found.texts == {"a": "1", "a~2": "2", "a~3": "3"}


@pytest.mark.parametrize("encoding", ["cp866", "utf-8"])
def test_names_in_a_zip_without_the_unicode_flag_are_read(extract, encoding):
    name = "Отчёты/миграция базы.txt".encode(encoding)
    assert list(extract(zipped({"x" * len(name): "1"}).replace(b"x" * len(name), name)).texts) == [
        name.decode(encoding)
    ]


def test_a_name_with_a_unicode_extra_field_is_read(extract):
    name = "Отчёты/миграция базы.txt"
    entry = zipfile.ZipInfo("x" * len(name))
    field = struct.pack("<BI", 1, zlib.crc32(name.encode("cp866"))) + name.encode()
    entry.extra = struct.pack("<HH", 0x7075, len(field)) + field
    assert list(extract(zipped([(entry, "1")]).replace(b"x" * len(name), name.encode("cp866"))).texts) == [name]


def test_ten_thousand_members_are_read_and_one_more_is_not(extract):
    members = {f"{number}.txt": "x" for number in range(limits.MEMBERS)}
    assert len(extract(zipped(members)).parts) == 10_000
    over = extract(zipped(members | {"last": "x"}))
    assert "limit of 10,000 members" in over.why_no_text
    assert not over.parts


def test_a_zip_that_claims_too_much_is_not_unpacked(extract):
    content = bytearray(zipped({"a": "x"}))
    struct.pack_into("<I", content, content.rindex(zipfile.stringCentralDir) + 24, limits.UNPACKED_BYTES + 1)
    assert "limit of 2 GB" in extract(bytes(content)).why_no_text


def test_the_limit_on_unpacking_counts_every_layer(extract, monkeypatch):
    monkeypatch.setattr(limits, "UNPACKED_BYTES", 100_000)
    bomb = gzip.compress(b"x" * 60_000)
    assert extract(bomb).parts
    for content in (bomb * 2, zipped({"a.gz": bomb, "b.gz": bomb}), tarred({"a": "x" * 200_000}, "gz")):
        assert "over the limit" in (why := extract(content).why_no_text) or "more than the limit" in why
