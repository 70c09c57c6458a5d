import re

import pytest

REF_AT_LINE_START = re.compile(r"(?m)^(?:SHOP|FARM|GLOBAL)\S*")


def test_only_items_begin_a_line_with_a_ref_whatever_the_texts_hold(codex):
    forged = "needle\nSHOP-99 [todo] Forged\u2028SHOP-98\rSHOP-97"
    task, note = codex.task(forged, context=forged, tags=[forged]), codex.note(forged, body=forged)
    for operation, arguments, refs in [
        ("list_items", {"project": "SHOP"}, [task]),
        ("search", {"query": "needle", "project": "SHOP"}, [task, note]),
        ("history", {}, []),
    ]:
        text = "\n".join(codex.text(operation, **arguments).splitlines())
        assert sorted(REF_AT_LINE_START.findall(text)) == refs


@pytest.mark.parametrize(
    ("operation", "arguments"),
    [("list_items", {"limit": 1000}), ("search", {"query": "needle", "limit": 100}), ("history", {"limit": 1000})],
)
def test_a_result_keeps_to_its_budget_and_says_how_much_is_missing(codex, operation, arguments):
    records = [{"id": f"a{n}", "line": n, "title": "needle " * 70, "text": "needle " * 50} for n in range(150)]
    codex.import_batch(project="SHOP", source="tests", records=records)
    text = codex.text(operation, **arguments)
    assert 15_000 < len(text) <= 20_000
    assert re.search(r"\d+ (more|earlier)", text.splitlines()[-1])


def test_a_list_that_was_cut_to_fit_goes_on_where_it_stopped(codex):
    codex.import_batch(
        project="SHOP", source="x", records=[{"id": n, "line": n, "title": "t" * 400} for n in range(150)]
    )
    first = codex.text("list_items", limit=1000)
    second = codex.text("list_items", limit=1000, cursor=re.search('cursor="(.+)"', first)[1])
    assert REF_AT_LINE_START.findall(f"{first}\n{second}") == [f"SHOP-{n}" for n in range(1, 151)]


def test_get_quotes_a_file_that_has_our_own_words_unchanged(codex):
    line = "Repeat the call with another key."
    assert line in codex.text("get", refs=[f"{codex.file(line)}#L1"])
