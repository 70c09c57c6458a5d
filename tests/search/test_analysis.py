import pytest
import Stemmer
from hypothesis import given
from hypothesis import strategies as st

from afterchat.search import analysis, chunks
from afterchat.search.stopwords import LANGUAGES
from afterchat.text.unicode import in_form

pytestmark = pytest.mark.sqlite


def test_the_words_come_first_in_order_and_then_their_other_forms():
    assert analysis.analyse("Running parseHTTPHeaders in C++").terms == [
        *["_", "running", "parsehttpheaders", "in", "c++", "_"],
        *["run", "parse", "pars", "http", "headers", "header"],
    ]


@pytest.mark.parametrize(
    ("text", "language"),
    [
        ("Why did the worker die", "english"),
        ("Ask José de Souza", "english"),
        ("Kódování je teď napevno v souboru", "czech"),
        ("Отложили миграцию API", "russian"),
        ("Nous avons choisi une autre base", "french"),
        ("明天迁移数据库", "cjk"),
    ],
)
def test_the_language_is_told(text, language):
    assert analysis.analyse(text).language == language


@given(st.lists(st.sampled_from(["word ", "x" * 300, "\n", "End. ", "語"]), max_size=60).map("".join))
def test_chunks_are_bounded_and_lose_nothing(text):
    passages = [passage.text for passage in chunks.split(text)]
    assert all(0 < len(passage) <= chunks.SIZE for passage in passages)
    assert "".join("".join(passages).split()) == "".join(text.split())


def test_every_language_that_snowball_stems_is_known():
    assert set(LANGUAGES) == set(Stemmer.algorithms()) - {"porter", "dutch_porter"}


@pytest.mark.parametrize("language", LANGUAGES)
def test_each_language_is_told_by_its_function_words(language):
    assert analysis.analyse(LANGUAGES[language][2]).language == language


@given(st.text(st.characters(max_codepoint=0x2FF) | st.sampled_from("C+#_ я明ـ́")))
def test_the_quick_way_to_words_gives_the_same(text):
    assert analysis.words(text) == [word for _, word in analysis.spans(in_form("NFKC", text))]
