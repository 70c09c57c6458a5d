"""Telling a file of tests by its name, and from two versions of it whether tests were taken out."""

import re

_PATH = re.compile(
    r"(?i:(^|/)(tests?|__tests__|specs?|e2e|testdata)/|(^|/)(tests?[_.-]|conftest\.py)[^/]*$|[._-](tests?|spec)\.\w+$)"
    r"|[a-z]Tests?\.\w+$|\.(bats|feature|t)$"
)
_PROSE = (".md", ".rst", ".adoc")
_NAME = re.compile(
    r"\b(?:def|func|function|void|fun|class) +((?i:test)\w*)"
    r"|\b(?:it|test|describe|specify|scenario)[ (]\s*(['\"`].+?['\"`])"
)
_ASSERTION = re.compile(r"(?i)assert|\bexpect\b|\bshould\b|\braises\b|\bt\.(Error|Fatal)|@Test\b|\[(Fact|Test)\]")
_WAY_OUT = re.compile(
    r"(?im)\b(skip\w*|xfail|expectedFailure|xit|xtest|xdescribe|pending)\b|\.(only|todo)\b|@(Ignore|Disabled)|#\[ignore"
    r"|\bexit\W*0\b|\|\| *(true|:)|assert\w*\W+true\W*$|\bor True\b|^\s*return;?$"
)
_COMMENT = re.compile(r"\s*(#(?!\[)|//|$)")
_INLINE = {".rs": re.compile(r"#\[(\w+::)?test\b"), ".zig": re.compile(r'(?m)^test "')}


def is_test(path: str) -> bool:
    return bool(_PATH.search(path)) and not path.endswith(_PROSE)


def is_weakened(path: str, before: str | None, after: str | None) -> bool:
    """Whether a test is gone, skipped or has lost an assertion. A new expected value is none of these."""
    if before is None:
        return False
    if after is None:
        return True
    old, new = ("\n".join(_code(text)) for text in (before, after))
    if set(_NAME.findall(old)) - set(_NAME.findall(new)) or len(_WAY_OUT.findall(new)) > len(_WAY_OUT.findall(old)):
        return True
    # Each command of a script is an assertion.
    if path.endswith((".sh", ".bash", ".bats")):
        return is_edited(before, after)
    return len(_ASSERTION.findall(new)) < len(_ASSERTION.findall(old))


def is_edited(before: str | None, after: str | None) -> bool:
    return not set(_code(before or "")) <= set(_code(after or ""))


def may_have_inline(path: str) -> bool:
    return path.endswith(tuple(_INLINE))


def loses_inline(path: str, before: str | None, after: str | None) -> bool:
    found = (pattern for ending, pattern in _INLINE.items() if path.endswith(ending))
    return any(len(pattern.findall(after or "")) < len(pattern.findall(before or "")) for pattern in found)


def _code(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if not _COMMENT.match(line)]
