"""The names by which tasks are assigned and people and agents are mentioned."""

import re

from afterchat.domain.caller import OWNER

ME = "me"
NOBODY = "none"
# The clients whose plain name has two words. `claude-code-shop` answers to `claude-code`, as well as to `claude`.
_TWO_WORDS = ("claude-code", "claude-desktop", "gemini-cli", "copilot-cli", "qwen-code")
_FENCE = re.compile(r"[ \t>]*(`{3,}|~{3,})")
# It is code after a blank line, unless it is an item of a list.
_INDENTED = re.compile(r"(?: {4}|\t)\s*+(?![-*+] |[0-9]+[.)] )")
_CODE_SPAN = re.compile(r"(?<!`)(`{1,3})(?!`).{1,2000}?(?<!`)\1(?!`)")
# Not within an e-mail address or a URL, and not a package such as @types/node.
_MENTION = re.compile(r"(?<![\w@/\\.+=%-])@([A-Za-z0-9][A-Za-z0-9._-]{0,64}+)(?![\w@]|/\w)")


def plain_names(agent: str, person: str) -> set[str]:
    """Give the names of an agent's client: `alice-codex-shop` gives `codex` and `alice-codex`."""
    rest = agent.removeprefix(f"{person}-")
    found = {rest.partition("-")[0]}
    found.update(name for name in _TWO_WORDS if f"{rest}-".startswith(f"{name}-"))
    if person != OWNER:
        found |= {f"{person}-{name}" for name in found}
    return found - {"", agent}


def mentioned(text: str) -> set[str]:
    """Find the names after an @, outside code."""
    if "@" not in text:
        return set()
    found: set[str] = set()
    fence = ""
    is_in_a_paragraph = False
    for line in text.splitlines():
        mark = _FENCE.match(line)
        if fence:
            is_its_end = mark and mark[1].startswith(fence) and not line[mark.end() :].strip()
            fence = "" if is_its_end else fence
        elif mark and "`" not in line[mark.end() :]:
            fence = mark[1]
        elif not is_in_a_paragraph and _INDENTED.match(line):
            continue
        elif "@" in line:
            prose = _CODE_SPAN.sub(" ", line)
            found.update(name.lower().rstrip("._-") for name in _MENTION.findall(prose))
        is_in_a_paragraph = bool(line.strip()) and not mark
    return found
