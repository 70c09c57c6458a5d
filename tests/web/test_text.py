from html.parser import HTMLParser

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from afterchat.domain.limits import MARKDOWN_CHARS
from afterchat.web.text import highlights, links, markdown
from afterchat.web.views.records import diff_rows

pytestmark = pytest.mark.sqlite
_PIECES = [
    "<b>",
    "<",
    '"',
    "'",
    "&",
    "![",
    "[",
    "](",
    ")",
    "]: ",
    "`",
    "```",
    "\n",
    "\n\n",
    "|",
    "|-:|",
    "- [ ] ",
    "# ",
    "*",
]
_PIECES += ["javascript:x", "https://a.b/", "//a.b", "SHOP-F1", ":a b", "#L1", "SHOP-1.2", " onx=y ", "\\", "_", "迁移"]
_TAGS = "p a span em strong s code pre ul ol li h3 h4 h5 h6 br hr blockquote div table thead tbody tr th td img mark"
_ATTRIBUTES = "href class title target rel role aria-label tabindex start src alt loading"


class Read(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.text, self.tags = "", []
        self.feed(html)
        self.close()

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, data):
        self.text += data


@settings(max_examples=500)
@given(st.lists(st.sampled_from(_PIECES), max_size=25).map("".join))
def test_whatever_is_written_makes_only_harmless_html(text):
    for tag, attributes in Read(markdown.rendered(text, ["SHOP"])).tags:
        assert tag in _TAGS.split() and set(attributes) <= set(_ATTRIBUTES.split())
        assert attributes.get("href", "/r/").startswith(("/r/", "https://"))
        assert attributes.get("src", "/picture/SHOP-F1").startswith("/picture/SHOP-F1")
    assert Read(links.linked(text, ["SHOP"])).text == Read(highlights.highlighted(text, "迁移 onx shop")).text == text


def test_refs_link_and_what_only_looks_like_one_does_not():
    text = "shop-1, SHOP-2.3. SHOP-F4:a/b.log#L1-9 (WS-2.5) UTF-8 fix-SHOP-1 SHOP-F5: see this#L2"
    assert [attributes["href"] for _, attributes in Read(links.linked(text, ["SHOP"])).tags] == [
        *("/r/shop-1", "/r/SHOP-2.3", "/r/SHOP-F4:a%2Fb.log%23L1-9", "/r/WS-2.5", "/r/SHOP-F5")
    ]


def test_a_very_long_text_is_shown_whole_as_it_was_written():
    text = "*a* " * MARKDOWN_CHARS
    assert Read(markdown.rendered(text, [])).text == text


def test_so_is_one_whose_links_would_make_a_huge_page():
    text = f"[a]: https://example.org/{'b' * 10_000}\n\n"
    assert [tag for tag, _ in Read(markdown.rendered(text + "[a] " * 2, [])).tags] == ["p", "a", "a"]
    assert [tag for tag, _ in Read(markdown.rendered(text + "[a] " * 300, [])).tags] == ["pre"]


def test_other_forms_of_a_word_and_the_start_of_the_last_are_marked():
    assert (
        highlights.highlighted("The carts were migrated", "the cart migr")
        == "The <mark>carts</mark> were <mark>migrated</mark>"
    )


def test_a_huge_diff_has_a_row_for_each_run_of_lines_and_loses_none():
    assert diff_rows("@@ body\n-a\n-b\n+c") == [("field", "body"), ("removed", "a"), ("removed", "b"), ("added", "c")]
    huge = diff_rows("@@ body\n" + "-a\n" * 6000 + "+\n+c")
    assert huge == [("field", "body"), ("removed", "\n".join("a" * 6000)), ("added", "\nc")]
