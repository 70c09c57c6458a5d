"""From text to index terms. It is done here, not in the database, so that both databases index the same terms."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from afterchat.search import languages
from afterchat.text.unicode import in_form

_LONGEST_WORD = 64
# No word is this, so no phrase runs on from one part into the next.
_GAP = "_"
# Scripts written without spaces: Thai, Lao, Myanmar, Khmer, kana, Han, and Hangul, whose particles join their noun.
_UNSPACED = (
    "\u0e01-\u0e3a\u0e40-\u0e4e\u0e81-\u0ecd\u1000-\u103f\u1780-\u17d3\u3005\u3041-\u3096\u30a1-\u30fa\u30fc"
    "\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7a3\U00020000-\U0003134f"
)
# \w leaves out combining marks, and would cut an Indic word at each vowel.
_MARKS = "\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0670\u0900-\u0963\u0971-\u0df3"
_WORD = re.compile(rf"([{_UNSPACED}]+)|(?:[^\W{_UNSPACED}]|[{_MARKS}])+(?:(?<=[A-Za-z])(?:\+\+|#)(?![\w+#]))?")
_PLAIN_WORD = re.compile(r"\w+(?:(?<=[A-Za-z])(?:\+\+|#)(?![\w+#]))?")
_NEEDS_CARE = re.compile(f"[{_UNSPACED}{_MARKS}\u0640]")
_ACCENTS = re.compile("[\u0300-\u036f\u0591-\u05c7\u0640\u064b-\u065f\u0670]")
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ı": "i", "æ": "ae", "œ": "oe", "ð": "d", "þ": "th"})
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")
_COMPOUND = re.compile(r"_|[a-z][A-Z]|[A-Z]{2}[a-z]{2}")


@dataclass(frozen=True)
class Analysed:
    # The title's words and the text's, folded and in order, so that a phrase is a run of them. Then all other forms.
    terms: list[str]
    length: int
    language: str


def spans(text: str) -> Iterator[tuple[int, str]]:
    """Each word with its offset. Text without spaces gives overlapping pairs of characters."""
    for match in _WORD.finditer(text):
        run = match[0]
        if match[1] and len(run) > 1:
            yield from ((match.start() + at, run[at : at + 2]) for at in range(len(run) - 1))
        elif (word := run.strip("_")[:_LONGEST_WORD]) and fold(word):
            yield match.start(), word


def words(text: str) -> list[str]:
    text = in_form("NFKC", text)
    if text.isascii() or not _NEEDS_CARE.search(text):
        # The same words, several times sooner.
        return [word for run in _PLAIN_WORD.findall(text) if (word := run.strip("_")[:_LONGEST_WORD])]
    return [word for _, word in spans(text)]


@lru_cache(maxsize=50_000)
def fold(word: str) -> str:
    """The word without case or accents."""
    if word.isascii():
        return word.lower()
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", word.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN).replace(" ", "")


@lru_cache(maxsize=50_000)
def root(word: str, language: str) -> str:
    # Stemmers know their language's accents, so folding comes after.
    return fold(languages.stem(word.lower(), language)) or fold(word)


def parts(word: str) -> list[str]:
    """The words inside snake_case or camelCase, if it is either."""
    if not _COMPOUND.search(word):
        return []
    return _PART.findall(word) if word.isascii() else [part for part in word.split("_") if fold(part)]


def forms(word: str, language_of: dict[str, str]) -> list[str]:
    """The terms that one word is indexed under, the word itself first."""
    found = [fold(word)]
    script = languages.script_of(word[0])
    if script == "CJK" and len(word) == 2:
        return [*found, *word]  # One Han character is often a word.
    for part in parts(word) or [word]:
        found += [fold(part), root(part, language_of.get(languages.script_of(part[0]), ""))]
    return list(dict.fromkeys(found))


@lru_cache(maxsize=50_000)
def _forms_in(word: str, spoken: tuple[tuple[str, str], ...]) -> tuple[str, list[str]]:
    """Give the folded word, and its other forms."""
    folded, *others = forms(word, dict(spoken))
    return folded, others


def analyse(text: str, title: str = "", labels: str = "") -> Analysed:
    """Turn a passage into index terms. The words of the title and of the labels count twice."""
    heading, body, marks = words(title), words(text), words(labels)
    written = heading + body + marks
    language_of = languages.detect(map(str.lower, written))
    spoken = tuple(language_of.items())
    in_heading, in_body, in_marks = ([_forms_in(word, spoken) for word in part] for part in (heading, body, marks))
    gap: tuple[str, list[str]] = (_GAP, [])
    terms = [folded for folded, _ in (*in_heading, gap, *in_body, gap, *in_marks)]
    for _, others in in_heading + in_body + in_marks:
        terms += others
    for folded, others in in_heading + in_marks:
        terms.append(folded)
        terms += others
    return Analysed(terms, len(written), next(iter(language_of.values()), ""))


def in_order(terms: str) -> list[str]:
    """The folded words of the title and the text, in order."""
    return " ".join(_title_and_text(terms)).split()


def _title_and_text(terms: str) -> list[str]:
    return re.split(rf"(?<!\S){_GAP}(?!\S)", terms, maxsplit=2)[:2]


def has_phrase(terms: str, phrase: list[str]) -> bool:
    """Whether the title or the text has the phrase as written. The index cannot tell that from a run of stems."""
    return any(f" {' '.join(phrase)} " in f" {part} " for part in _title_and_text(terms))
