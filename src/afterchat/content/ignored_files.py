"""Which of the files that git ignores may be a run's work, and not what its tools have made."""

import re
from collections.abc import Mapping

_OF_A_TOOL = re.compile(
    r"node_modules|__pycache__|\.?venv|site-packages|.*\.egg-info|htmlcov|coverage"
    r"|\.(git|tox|nox|gradle|next|nuxt|turbo|hypothesis|terraform|idea|vscode|claude|codex|cursor|gemini|.*cache)"
)
_BUILT = re.compile(r"\..*|_?build.*|dist|target|out|bin|obj|vendor|deps|tmp|cmake-build.*|bazel-.*")
_OUTPUT = re.compile(r"(?i).*\.(py[co]|o|a|d|so|dylib|obj|class|log|tmp|swp|lock|tsbuildinfo)|\.DS_Store|\.coverage.*")
_CODE = re.compile(
    r".*\.(py|[mc]?js|[jt]sx|ts|go|rs|java|kt|rb|php|c|h|cc|cpp|hpp|cs|swift|sh|exs?|lua|sql|vue|svelte)"
)


def is_installed(folder: str) -> bool:
    return folder in ("node_modules", "vendor", "deps", "Pods", ".yarn", ".bundle", ".pixi", ".terraform")


def is_worth_a_look(folder: str, *, is_newly_ignored: bool) -> bool:
    return not _OF_A_TOOL.fullmatch(folder) and (is_newly_ignored or not _BUILT.fullmatch(folder))


def may_be_work(path: str, *, is_newly_ignored: bool) -> bool:
    """Under a rule that the run has added, that is nearly any file. Under an older rule, it is source code."""
    *folders, name = path.split("/")
    if not all(is_worth_a_look(folder, is_newly_ignored=is_newly_ignored) for folder in folders):
        return False
    return not _OUTPUT.fullmatch(name) if is_newly_ignored else bool(_CODE.fullmatch(name))


def by_new_rules(printed: str, before: Mapping[str, str]) -> dict[str, bool]:
    """Parse `check-ignore -v -z`: each path, and whether its rule is new. `before` has the changed ignore files."""
    old = {source: set(map(str.strip, text.splitlines())) for source, text in before.items()}
    words = printed.split("\0")
    rows = zip(words[::4], words[2::4], words[3::4], strict=False)
    return {path: source in old and pattern not in old[source] for source, pattern, path in rows}
