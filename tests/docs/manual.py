"""The manual's pages, as their blocks of code and the prose between."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

from tests.support.processes import ROOT

PAGES = [ROOT / "README.md", ROOT / "AGENTS.md", *sorted(ROOT.glob("docs/*.md"))]
# scripts/generate writes the others from the code.
WRITTEN = [page for page in PAGES if page.name not in ("tools.md", "commands.md", "operations.md")]
TUTORIAL = ROOT / "docs/tutorial.md"
_FENCED = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.DOTALL | re.MULTILINE)


@dataclass(frozen=True)
class Block:
    page: Path
    language: str
    text: str

    def steps(self):
        """Each command, with what it is shown to print. That is None in `sh`, which shows nothing."""
        if self.language == "sh":
            lines = self.text.replace("\\\n", "").splitlines()
            return [(line, None) for line in lines if line.strip() and not line.startswith("#")]
        before, *steps = re.split(r"(?m)^\$ ", self.text.replace("\\\n", ""))
        assert not before, f"{self.page.name}: a console block begins with a command, after $."
        return [tuple(step.split("\n", 1)) for step in steps]


def blocks(*languages, pages=WRITTEN):
    found = [
        Block(page, language, textwrap.dedent(text))
        for page in pages
        for _, language, text in _FENCED.findall(page.read_text())
    ]
    return [one for one in found if not languages or one.language in languages]


def prose(page):
    return _FENCED.sub("", page.read_text())


def spans(page):
    """What stands between backticks in the prose."""
    return [" ".join(one.split()) for one in re.findall("`([^`]+)`", prose(page))]


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}
