import base64
import gzip
import io
import json
import shutil
from contextlib import closing

import pypdfium2
import pytest
from PIL import Image

from afterchat.domain.limits import RESULT_CHARS
from tests.support.files import image, log, sample, tarred, zipped


def pages_of(actor, **arguments):
    """Every answer, following the cursors."""
    results = [actor.read_file(**arguments)]
    assert len(actor.text("read_file", **arguments)) <= RESULT_CHARS
    while cursor := results[-1].next_cursor:
        results.append(actor.read_file(**arguments, cursor=cursor))
        assert len(actor.text("read_file", **arguments, cursor=cursor)) <= RESULT_CHARS
    return results


def test_a_range_is_understood_however_it_is_written(owner):
    ref = owner.file("".join(f"{n}\n" for n in range(1, 10)))
    for written in ("3-5", "L3-L5", "3:5", "3..5", " 3 – 5 ", [3, 5], "[3, 5]", "3 to 5"):
        assert owner.lines(ref, lines=written) == ["3", "4", "5"]
    for written in ("-2", -2, "last 2", "8-", "8-end", "8-500"):
        assert owner.lines(ref, lines=written) == ["8", "9"]
    for written in ("#L3-5", "#l3-L5", "#L3–5"):
        assert owner.lines(ref.lower() + written) == ["3", "4", "5"]
    assert (owner.lines(ref, lines=4), owner.lines(ref, lines="0-1"), len(owner.lines(ref, lines=-99))) == (
        ["4"],
        ["1"],
        9,
    )
    assert owner.text("read_file", ref=ref, lines="8-500") == (
        "SHOP-F1#L8-9 a.log (text/plain, 18 bytes, 9 lines)\n8| 8\n9| 9"
    )
    assert "\n3| 3" in owner.text("get", refs=f"{ref}#L3")


def test_a_wrong_read_says_what_there_is(owner):
    ref, archive = owner.file(log(9)), owner.file(zipped({"logs/a.log": "a", "old/a.log": "b"}), "a.zip")
    for arguments, words in [
        ({"ref": ref, "lines": "10-20"}, "has lines 1 to 9, and no line 10"),
        ({"ref": ref, "lines": "5-3"}, "backwards"),
        ({"ref": ref, "lines": "some"}, "Write 10, 10-20"),
        ({"ref": ref, "pages": 1}, "has no pages"),
        ({"ref": ref, "pages": 1, "lines": 1}, "not both"),
        ({"ref": ref, "cursor": "x"}, "not a cursor"),
        ({"ref": ref, "cursor": "0-5-abcdef"}, "another file"),
        ({"ref": f"{ref}#10"}, "#L10-20"),
        ({"ref": f"{ref}#L1B5-900"}, "no range"),
        ({"ref": f"{ref}:10"}, "not an archive"),
        ({"ref": "a.log"}, "not a file's ref"),
        ({"ref": "SHOP-F9"}, "No file SHOP-F9"),
        ({"ref": owner.note()}, "Read it with get"),
        ({"ref": archive, "lines": 1}, "Name a member, as in SHOP-F2:logs/a.log"),
        ({"ref": f"{archive}:a.log"}, "Did you mean SHOP-F2:logs/a.log or SHOP-F2:old/a.log?"),
    ]:
        assert words in owner.refused("read_file", **arguments)


@pytest.mark.parametrize(
    "content",
    [log(3000), "\n" * 30_000, "first\n" + "яz🙂" * 30_000 + "\nlast", "a\r\nb\x0cc\u2028d\n" * 3000],
    ids=["log", "empty lines", "one long line", "other breaks"],
)
def test_following_the_cursor_gives_every_line_once(owner, content):
    results = pages_of(owner, ref=owner.file(content.encode()))
    lines = [line for result in results for line in result.lines]
    joined = "".join(line.text + "\n" * (not line.goes_on) for line in lines)
    assert joined == content.replace("\r\n", "\n").removesuffix("\n") + "\n"
    assert [line.number for line in lines if not line.starts_earlier] == list(range(1, results[0].total_lines + 1))
    assert len(results) > 1
    for result in results:
        # Several lines are cited whole, even if the first was begun in the answer before.
        if len(result.lines) == 1 or not result.lines[0].starts_earlier:
            assert owner.read_file(ref=result.citation).lines == result.lines


def test_a_cursor_keeps_to_its_range(owner):
    ref = owner.file(log(3000))
    first = owner.read_file(ref=ref, lines="100-500")
    assert first.remaining == 500 - first.lines[-1].number
    rest = owner.read_file(ref=ref, cursor=first.next_cursor)
    assert (rest.lines[-1].number, rest.next_cursor) == (500, None)


def test_a_pdf_is_read_by_page_or_by_line(owner):
    ref = owner.file(sample("report.pdf"), "report.pdf")
    assert owner.text("read_file", ref=ref, pages="-1").split("\n")[:3] == [
        *("SHOP-F1#p3 report.pdf (application/pdf, 18.1 KB, 3 pages, 10 lines)", "[page 3]", "9| Next steps"),
    ]
    assert [(line.page, line.number) for line in owner.read_file(ref=f"{ref}#L3-4").lines] == [(1, 3), (2, 4)]
    assert "has pages 1 to 3" in owner.refused("read_file", ref=f"{ref}#p4")


def test_an_image_and_a_scanned_page_come_as_pictures(owner):
    archive = owner.file(tarred({"shot.png": image((2000, 1000)), "scan.pdf": image((300, 400), "PDF")}, "gz"))
    for member, size in (("shot.png", (1568, 784)), ("scan.pdf", (1176, 1568)), ("scan.pdf#p1", (1176, 1568))):
        picture = owner.read_file(ref=f"{archive}:{member}").picture
        with Image.open(io.BytesIO(base64.b64decode(picture.base64))) as shown:
            assert shown.size == pytest.approx(size, abs=1)
            assert shown.getpixel((500, 500)) == pytest.approx((255, 0, 0), abs=3)


def test_an_archive_is_listed_whole_or_by_folder(owner):
    names = [f"logs/{n:04}.log" for n in range(700)]
    ref = owner.file(zipped(dict.fromkeys([*names, "docs/a b#1%.md"], "one\ntwo")), "a.zip")
    listed = [member for result in pages_of(owner, ref=ref) for member in result.members]
    assert [member.name for member in listed] == [*names, "docs/a b#1%.md"]
    assert owner.text("read_file", ref=f"{ref}:docs/").split("\n")[1:] == [
        "SHOP-F1:docs/a%20b%231%25.md (7 bytes, 2 lines)"
    ]
    for written in (listed[-1].ref, f"{ref}:docs/a b#1%.md", f"{ref}:A B#1%.MD", f"{ref}:./logs/0003.log"):
        assert owner.lines(f"{written}#L2") == ["two"]


def test_find_gives_every_line_with_a_citation_that_reads(owner):
    members = {"a.log": log(400, L7="İ ОШИБКА one"), "b.json": "x" * 9000 + " ошибка " + "y" * 9000}
    ref = owner.file(zipped(members), "a.zip")
    found = owner.read_file(ref=ref, find="Ошибка").lines
    assert [line.place.partition("B")[0] for line in found] == [":a.log#L7", ":b.json#L1"]
    assert [owner.lines(ref + line.place) for line in found] == [[line.text] for line in found]
    served = [line.number for page in pages_of(owner, ref=f"{ref}:a.log", find="Served") for line in page.lines]
    assert served == [n for n in range(1, 401) if n != 7]
    assert "No line has 'one'" in owner.text("read_file", ref=f"{ref}:a.log", lines="8-", find="one")


@pytest.mark.parametrize(
    ("wanted", "places"),
    [
        ("ERROR", ["#L1", "#L3"]),
        ("error", ["#L1", "#L2", "#L3"]),
        (" error ", ["#L1", "#L3"]),
        ("error  two", ["#L1"]),
        ("ERROR: failed", ["#L3"]),
        ("a\tb", ["#L4"]),
        ("по счету за май", ["#L5-6"]),
        ("xxxx", ["#L7"]),
        ("error|two", []),
        (" stop ", ["#L8"]),
    ],
)
def test_find_matches_what_a_reader_sees(owner, wanted, places):
    rows = [
        "ERROR  two",
        "errors=0",
        "\x1b[31mERROR\x1b[0m: failed",
        "a\xa0b",
        "По\xa0счёту",
        "за май",
        "x" * 500,
        "“stop”",
        "Éstop",
    ]
    assert [line.place for line in owner.read_file(ref=owner.file("\n".join(rows)), find=wanted).lines] == places


def test_a_sheet_is_read_by_its_name(owner):
    ref = owner.file(sample("stock.xlsx"), "stock.xlsx")
    assert owner.lines(ref, pages="notes") == ["# Notes", "row 1\tCounted twice"]
    assert "Its sheets are pages: 1 Склад, 2 Notes." in owner.refused("read_file", ref=ref, pages="Costs")


def test_a_page_without_text_is_not_passed_over_in_silence(owner):
    with closing(pypdfium2.PdfDocument(sample("report.pdf"))) as document:
        document.new_page(100, 100, index=1).close()
        document.save(saved := io.BytesIO())
    assert "Pages without text: 2." in owner.text("read_file", ref=owner.file(saved.getvalue()), pages="1-3")


def test_a_renamed_file_is_read_again_as_it_was_at_first(owner):
    ref = owner.file(gzip.compress(json.dumps(["Ёж"] * 900).encode()), "a.json.gz")
    owner.update_file(ref=ref, name="other")
    owner.reindex(afresh=True)
    assert owner.lines(ref, lines=2) == [' "Ёж",']


def test_lost_text_is_made_again_and_lost_bytes_are_named(owner, store):
    ref = owner.file(sample("report.pdf"), "report.pdf")
    note, digest = owner.note(link=f"{ref}#p2"), owner.read(ref).file.sha256
    [text] = [path for path in (store / "files").glob("*/*") if path.name != digest]
    text.unlink()
    assert "read_file with that citation" in owner.text("get", refs=note)
    assert owner.lines(f"{ref}#p2")[0] == "Причина"
    shutil.rmtree(store / "files")
    assert f"Put files/{digest[:2]}/{digest} back" in owner.refused("read_file", ref=ref)
    assert "SHOP-F1 are missing" in owner.refused("reindex")
    assert owner.file(sample("report.pdf"), "report.pdf") == ref
    assert owner.lines(f"{ref}#p2")[0] == "Причина"


def test_an_outsider_learns_nothing(owner, outsider):
    ref = owner.file("hidden words")
    for operation, argument in [
        ("read_file", "ref"),
        ("get", "refs"),
        ("sign_download", "ref"),
        ("update_file", "ref"),
    ]:
        for place in ("", "#L1", ":a"):
            there, missing = (outsider.refused(operation, **{argument: f"{one}{place}"}) for one in (ref, "SHOP-F2"))
            assert there == missing.replace("F2", "F1")
    assert "No file SHOP-F1" in outsider.refused("create_file", project="FARM", source=ref)
    assert outsider.found("hidden") == outsider.links(outsider.note(body=f"{ref}#L1 {ref}#L99")) == []
