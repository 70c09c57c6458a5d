"""Reading a query. It has no operators, so nothing that is typed can be a syntax error."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import lru_cache

from afterchat.search import analysis, languages

_MOST_WORDS = 64
_QUOTED = re.compile(r'["“„«]([^"“”„«»]+)["”“»]|`([^`]+)`')
# A path, an identifier, a version or an id: one run with a joiner, a digit or a capital inside it.
_TECHNICAL = re.compile(r"[^\w\s¿¡(]\w|_|\d|[a-z][A-Z]|\w[+#]")


@dataclass(frozen=True)
class Query:
    text: str
    language: str
    length: int
    # For each word that counts, the terms that any language in the index may have made of it.
    groups: list[frozenset[str]]
    # Runs of folded words. A record with all of them, word for word, is an exact match.
    phrases: list[list[str]]
    literals: list[str]
    has_quotes: bool
    # Whether there is nothing outside the quotes.
    quoted: bool

    @property
    def terms(self) -> set[str]:
        return set().union(*self.groups)


def parse(text: str, indexed_languages: Collection[str]) -> Query:
    written = analysis.words(text)
    language_of = languages.detect((word.lower() for word in written), indexed_languages)
    stop_words = set[str]().union(*(languages.STOP_WORDS.get(language, ()) for language in language_of.values()))
    # "US" and "IT" are names, unless the whole query is shouted.
    telling = [word for word in written if word.lower() not in stop_words or _is_acronym(word, text)] or written
    telling += [part for word in telling for part in analysis.parts(word)]
    stemmers = frozenset([*indexed_languages, *language_of.values(), *languages.DEFAULTS.values()])
    groups = list(dict.fromkeys(_group(word, stemmers) for word in telling))[:_MOST_WORDS]

    literals = [double or back for double, back in _QUOTED.findall(text)]
    quoted = bool(literals) and not analysis.words(_QUOTED.sub(" ", text))
    if not literals and len(text.split()) == 1 and (_TECHNICAL.search(text) or len(written) > 1):
        literals = [text]
    phrases = [[analysis.fold(word) for word in analysis.words(literal)] for literal in literals]
    return Query(
        text=text,
        language=next(iter(language_of.values()), ""),
        length=len(written),
        groups=groups,
        phrases=[words for words in phrases if words],
        literals=[" ".join(literal.casefold().split()) for literal in literals],
        has_quotes=bool(_QUOTED.search(text)),
        quoted=quoted,
    )


def _is_acronym(word: str, text: str) -> bool:
    return len(word) > 1 and word.isupper() and not text.isupper() and word not in ("AND", "OR", "NOT")


@lru_cache(maxsize=20_000)
def _group(word: str, stemmers: frozenset[str]) -> frozenset[str]:
    if analysis.parts(word):
        return frozenset([analysis.fold(word)])
    script = languages.script_of(word[0])
    roots = (analysis.root(word, language) for language in stemmers if languages.can_stem(language, script))
    return frozenset([analysis.fold(word), *roots])
