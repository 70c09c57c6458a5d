import pytest

from tests.support.files import log, sample, zipped
from tests.support.processes import afterchat, afterchat_json

pytestmark = [pytest.mark.sqlite, pytest.mark.warm]


def test_a_file_goes_in_and_comes_out_the_same(owner, tmp_path):
    (source := tmp_path / "Отчёт.pdf").write_bytes(sample("report.pdf"))
    saved = afterchat_json("file", "add", source, "-p", "SHOP", "-t", "q1")
    assert (saved["title"], saved["file"]["source_detail"], saved["tags"]) == ("Отчёт.pdf", str(source), ["q1"])
    assert "4| Причина" in afterchat("file", "read", "SHOP-F1", "--pages", "2").stdout
    assert afterchat("file", "download", "SHOP-F1").stdout == "Отчёт.pdf\n"
    assert (tmp_path / "cwd" / "Отчёт.pdf").read_bytes() == sample("report.pdf")
    assert "--force" in afterchat("file", "download", "SHOP-F1", exits=1).stderr
    assert "cannot be written" in afterchat("file", "download", "SHOP-F1", "no/such", exits=1).stderr
    assert "No such file" in afterchat("file", "add", "missing", "-p", "SHOP", exits=1).stderr
    assert afterchat("file", "url", "SHOP-F1").stdout.startswith("http://127.0.0.1:8740/api/downloads/")


def test_standard_input_members_and_edits(owner):
    afterchat("file", "add", "-", "-p", "SHOP", "--name", "a.zip", stdin=zipped({"logs/a.log": "one\r\ntwo"}))
    assert afterchat("file", "download", "SHOP-F1:logs/a.log", "-").stdout == "one\r\ntwo"
    assert afterchat("file", "add", "SHOP-F1:a.log", "-p", "SHOP").stdout.startswith("SHOP-F2 created")
    assert afterchat("file", "read", "SHOP-F2", "--lines", "-1").stdout.endswith("\n2| two\n")
    afterchat("file", "edit", "SHOP-F2#L2", "--link", owner.note())
    assert "cited by" in afterchat("file", "delete", "SHOP-F2", exits=1).stderr
    afterchat("file", "delete", "SHOP-F1")
    assert [item["ref"] for item in afterchat_json("file", "list")["items"]] == ["SHOP-F2"]
    assert afterchat_json("file", "add", "-", "-p", "SHOP")["file"]["why_no_text"] == "it is empty"


def test_a_large_file_is_searchable_when_the_command_returns(owner):
    saved = afterchat_json("file", "add", "-", "-p", "SHOP", stdin=log(200_000, L199999="pangolin"))
    assert saved["file"]["indexed_size"] == saved["file"]["text_size"]
    assert "pangolin" in owner.lines(owner.search(query="pangolin").hits[0].citation)
