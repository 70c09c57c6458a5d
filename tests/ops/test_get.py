import re


def test_one_missing_ref_does_not_hide_the_others(codex):
    task, note = codex.task(), codex.note()
    got = codex.get(refs=f"{task.lower()}, SHOP-9 {note} shop")
    assert [item.ref for item in got.items] == [task, note, "SHOP"]
    assert got.missing[0].startswith("No task SHOP-9")
    assert codex.get(ref=task).items[0].ref == task


def test_a_long_text_comes_in_pages_that_join_up_whole(codex):
    body = "".join(f"Line {number} of a long note.\n" for number in range(3000)) + "я" * 30_000
    ref, joined, cursor = codex.note(body=body), "", None
    while True:
        page = codex.text("get", refs=ref, cursor=cursor)
        assert len(page) <= 20_000
        last = re.search(r'\n\[[\d,]+ more characters. Repeat the call with cursor="(.+)".\]$', page)
        joined += page[: last.start()] if last else page
        if not last:
            break
        cursor = last[1]
    assert joined.endswith(body)
