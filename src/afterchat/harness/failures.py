"""Why a round did not pass, in a few sentences for the person who finds its task parked."""

import re

from afterchat.render import harness as in_words
from afterchat.render import lines
from afterchat.schemas.harness import HarnessRound

# As the refusal of a finish words it, with the end of the output quoted below. Only the handover keeps those lines.
_FAILED_COMMAND = re.compile(
    r"^\[FAIL\] verify: `(?P<command>.*)` (?P<ending>exited -?\d+|was stopped at its time limit).*"
    r"(?P<quoted>(\n  >.*)*)",
    re.MULTILINE,
)
# The log's own lines around what the command printed.
_FRAME = re.compile(r"\$ .*|\[exit -?\d+\]")
# Together they leave room, in what is kept of a stop, for where to read more.
_COMMAND_CHARS = 80
_LINE_CHARS = 140


def of_the_command(one: HarnessRound) -> str:
    """Give the verify command, its exit code and its last line, if it ran and failed."""
    found = _FAILED_COMMAND.search(one.findings)
    if not found or "verify" not in one.failed_checks:
        return ""
    said = f"`{lines.clip(found['command'], _COMMAND_CHARS)}` {found['ending']}"
    quoted = [line.removeprefix("  >").strip() for line in found["quoted"].splitlines()]
    printed = [line for line in quoted if line and not _FRAME.fullmatch(line)]
    if not printed:
        return f"{said}."
    return f'{said}, and its last line was "{lines.clip(printed[-1], _LINE_CHARS)}".'


def of_the_last_round(one: HarnessRound) -> str:
    """Say what failed, and where to read more."""
    cause = in_words.checks(one.failed_checks) if one.failed_checks else "the work did not pass its review"
    command = of_the_command(one)
    source = one.output if command and one.output else one.entry
    more = f"Read more with `afterchat show {source}`." if source else ""
    return " ".join(filter(None, [f"In round {one.number}, the last one, {cause}.", command, more]))
