"""Making a shell script fail when any of its commands does. By itself, a shell only tells how the last one ended."""

import re

# What such a pipe ends in passes the output on, and succeeds whatever fed it.
_PASSED_ON = re.compile(r"(?<!\|)\|&? *(tee|tail|cat|less|ts|sed|sort)\b")
_GOES_ON = re.compile(r"(\\|&&|\|\||[|&{(]|;;|\b(then|do|else|in))$")
# A condition, or a guard such as `[ -f .env ] && . ./.env`.
_IS_OPTIONAL = re.compile(r"\b(if|elif|while|until)\b|^\s*(\[|test )[^&]*&& *(\. |source |export |\w+=)")
_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\])*\"|\\."""
_HAS_PARTS = re.compile(r"[(){}`]|;;|\b(if|for|while|until|case|then|do|done|fi|esac|else)\b")


def needs_pipefail(script: str) -> bool:
    return bool(_PASSED_ON.search(script))


def strict(script: str, *, has_pipefail: bool) -> str:
    """Give the script so that it stops at the first failure. One that reads `$?` sees to that itself."""
    if "$?" in script:
        return script
    # A script that was saved on Windows would have its shell look for `true\r`.
    lines = script.replace("\r\n", "\n").strip().split("\n")
    start = "set -eo pipefail" if has_pipefail and needs_pipefail(script) else "set -e"
    if "<<" in script or not all(map(_is_whole, lines)):
        return "\n".join([start, *lines])
    checked = [start]
    statement = ""
    for line in (part for whole in lines for part in _parts(whole)):
        checked.append(line)
        code = _code(line)
        statement += f" {code}"
        if code and not _GOES_ON.search(code):
            # `set -e` lets these two pass: a failure to the left of &&, and a negated command.
            if re.search(r"&&|^\s*! ", statement) and not _IS_OPTIONAL.search(statement):
                checked.append('_failed=$?; [ "$_failed" = 0 ] || exit "$_failed"')
            statement = ""
    return "\n".join(checked)


def _parts(line: str) -> list[str]:
    """Split a line of plain commands at its semicolons."""
    if _HAS_PARTS.search(_code(line)) or "#" in re.sub(_QUOTED, "", line):
        return [line]
    return [part for part in re.findall(rf"(?:{_QUOTED}|[^;])+", line) if part.strip()]


def _code(line: str) -> str:
    """Give the line without its quotations and its comment."""
    return re.sub(r"(^|\s)#.*", "", re.sub(_QUOTED, "_", line)).strip()


def _is_whole(line: str) -> bool:
    return not re.search("['\"]", _code(line))
