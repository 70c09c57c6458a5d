"""Telling which language a text's words are in, well enough to choose a stemmer."""

import threading
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable
from functools import lru_cache
from itertools import filterfalse

import Stemmer

from afterchat.search.stopwords import LANGUAGES

STOP_WORDS = {language: frozenset(words.split()) for language, (_, _, words) in LANGUAGES.items()}
# The first that is listed for a script is taken where nothing speaks for another.
DEFAULTS = {script: language for language, (script, _, _) in reversed(LANGUAGES.items())}

_BY_WORD: defaultdict[str, list[str]] = defaultdict(list)
_BY_LETTER: defaultdict[str, list[str]] = defaultdict(list)
for _language, (_, _letters, _) in LANGUAGES.items():
    for _word in STOP_WORDS[_language]:
        _BY_WORD[_word].append(_language)
    for _letter in _letters:
        _BY_LETTER[_letter].append(_language)
_BY_LETTER.update({letter: [*_BY_LETTER[letter], "serbian"] for letter in "ђјљњћџ"})

_stemmers = threading.local()


@lru_cache(maxsize=4096)
def script_of(letter: str) -> str:
    return unicodedata.name(letter, "").partition(" ")[0]


def can_stem(language: str, script: str) -> bool:
    return language in LANGUAGES and (LANGUAGES[language][0] == script or (language, script) == ("serbian", "CYRILLIC"))


def detect(words: Iterable[str], expected: Collection[str] = ()) -> dict[str, str]:
    """The language of each script among these lower-case words, the commonest script first.

    A script that no stemmer covers has its own name for a language. One hint is enough for an `expected` language.
    """
    by_script: defaultdict[str, list[str]] = defaultdict(list)
    for word in words:
        if word[0].isalpha():
            by_script[script_of(word[0])].append(word)
    scripts = sorted(by_script, key=lambda script: -len(by_script[script]))
    return {script: _vote(script, by_script[script], expected) for script in scripts}


def _vote(script: str, words: list[str], expected: Collection[str]) -> str:
    default = DEFAULTS.get(script, script.lower())
    hints: list[str] = []
    for word in _BY_WORD.keys() & words:
        # Lone Latin letters are as often variables and flags as words.
        if len(word) > 1 or not word.isascii():
            hints += _BY_WORD[word]
    for word in set(filterfalse(str.isascii, words)):
        hints += {language for letter in word for language in _BY_LETTER.get(letter, ())}
    votes = Counter(hints)
    best, most = default, float(votes[default])
    for language in sorted(votes):
        # A stray foreign word or name must not turn a text's language.
        count = votes[language] - (0.5 if language in expected else 1.5)
        if count > most and can_stem(language, script):
            best, most = language, count
    return best


def stem(word: str, language: str) -> str:
    if language not in LANGUAGES:
        return word
    # A stemmer keeps state, so each thread has its own.
    if not (stemmer := getattr(_stemmers, language, None)):
        stemmer = Stemmer.Stemmer(language, 0)
        setattr(_stemmers, language, stemmer)
    return str(stemmer.stemWord(word)) or word
