import unicodedata

import pytest

from afterchat.text.unicode import in_form

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize("form", ["NFC", "NFKC"])
def test_a_long_text_comes_out_as_if_it_were_taken_whole(form):
    text = unicodedata.normalize("NFD", "Tiếng Việt, 한국어 ﬁle\n") * 3000
    assert in_form(form, text) == unicodedata.normalize(form, text)


def test_a_long_run_of_marks_is_put_in_order_piece_by_piece():
    ordered = in_form("NFKC", marks := "\u0301\u0316" * 5000)
    assert sorted(ordered) == sorted(marks) and ordered.startswith("\u0316\u0316") and "\u0301" in ordered[:2000]


def test_a_long_text_without_spaces_is_not_cut_within_a_letter():
    for text in ("あ" + "がぎぐげご" * 500, "한" + "국어" * 700):
        assert in_form("NFC", unicodedata.normalize("NFD", text)) == text
