"""Which of a run's changes are changes to the check itself: to what the verify command runs, or to its tests.

Counting a file wrongly costs one more run of the command. But a file that is the product must not count, since the
check cannot pass without its change.
"""

import json
import posixpath
import re
import shlex
import tomllib
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import pairwise

from afterchat.content import tests_in_code
from afterchat.text import scripts

# A file's text by its path from the top. None where there is none.
Read = Callable[[str], str | None]

_MAKE = ("GNUmakefile", "makefile", "Makefile")
_PYTEST = ("conftest.py", "pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "setup.cfg", "tox.ini")
_BUILD_FILES = {
    name: files
    for names, files in (
        ("make gmake", (*_MAKE, "*.mk", "Makefile.*")),
        ("just", ("justfile", "Justfile", ".justfile", "*.just")),
        ("task", ("Taskfile.y*ml",)),
        ("mise", ("mise.toml", ".mise.toml")),
        ("npm yarn pnpm bun turbo nx", ("package.json", "turbo.json", "nx.json", "bunfig.toml")),
        ("deno", ("deno.json", "deno.jsonc")),
        ("jest", ("jest.config.*", "jest.setup.*", "package.json")),
        ("vitest", ("vitest.config.*", "vitest.workspace.*", "vite.config.*")),
        ("mocha", (".mocharc*", "package.json")),
        ("playwright", ("playwright.config.*",)),
        ("eslint", ("eslint.config.*", ".eslintrc*", ".eslintignore")),
        ("tsc", ("tsconfig*.json",)),
        ("pytest py.test", _PYTEST),
        ("tox nox hatch pdm poe invoke", (*_PYTEST, "noxfile.py", "hatch.toml", "tasks.py")),
        ("ruff mypy flake8", ("pyproject.toml", "setup.cfg", "ruff.toml", ".ruff.toml", "mypy.ini", ".flake8")),
        ("pre-commit", (".pre-commit-config.yaml",)),
        ("cargo", ("Cargo.toml", "nextest.toml")),
        ("mvn mvnw", ("pom.xml",)),
        ("gradle gradlew", ("*.gradle", "*.gradle.kts")),
        ("dotnet", ("*.csproj", "*.fsproj", "*.sln", "*.runsettings")),
        ("cmake ctest", ("CMakeLists.txt", "*.cmake")),
        ("meson", ("meson.build",)),
        ("bazel", ("BUILD", "BUILD.bazel", ".bazelrc")),
        ("rake rspec", ("Rakefile", "*.rake", ".rspec")),
        ("composer phpunit", ("composer.json", "phpunit.xml*")),
        ("mix", ("mix.exs",)),
        ("swift", ("Package.swift",)),
        ("docker docker-compose podman", ("Dockerfile*", "*compose.y*ml")),
    )
    for name in names.split()
}
# Build files that hold commands, which are followed in turn.
_RECIPES = {*_MAKE, "justfile", "Justfile", "Taskfile.yml", "package.json", "tox.ini"}
_SHELL = re.compile(r"(ba|da|z|k)?sh|source|\.|pwsh|powershell|cmd|call")
_INTERPRETER = re.compile(r"python[\d.]*|py|pypy3?|node|deno|bun|tsx|ts-node|ruby|perl|php|lua|Rscript|bats|go")
# Words that stand before the program that is meant.
_PREFIX = re.compile(
    r"\w+=.*|-.*|\d[\d.]*[smh]?|[!{]|if|then|elif|else|do|while|until|exec|env|time|timeout|nice|sudo|command|xvfb-run"
    r"|run|uv|uvx|poetry|pipenv|npx|bunx|bundle|coverage|cross-env"
)
_CONFIG_FLAGS = ("-f", "--file", "-c", "--config")
_NAMED_AS_A_TEST = re.compile(r"(?i)(?<![a-z])(run|self|unit|smoke)?(test|spec)s?(?![a-z])")
_NAMED_AS_A_CHECK = re.compile(r"(?i)(?<![a-z])(checks?|verify|lint|validate|ci)(?![a-z])")
_WAY_OUT = re.compile(r"(?m)^(exit( 0)?\s*$|set \+e|trap\b)")
# What a manifest says of the package, as against how it is checked.
_NOT_OF_THE_CHECK = re.compile(r"(?i).*dependenc.*|require.*|version|name|description|project|package|exports|files")
_MOST_FOLLOWED = 200


@dataclass(frozen=True)
class CheckChanges:
    # The changed files that may make the check easier to pass. With none, the check is as it was.
    paths: tuple[str, ...]
    edited_tests: tuple[str, ...]
    # All that must be put back, or taken away, for the check to be as it stood. None if that cannot be done.
    put_back: tuple[str, ...] | None


def find(commands: Sequence[str], changed: Collection[str], before: Read, after: Read) -> CheckChanges:
    """Judge the changed files. A path in a command counts from the checkout's top."""
    reached = _Reach(lambda path: "\n".join(filter(None, _both(path, changed, before, after))) or None, changed)
    for command in commands:
        reached.follow(command, ".", is_own=True)
    parts = [path for path in changed if path in reached.scripts or reached.is_build_file(path)]
    # A sourced file may be the product, but then it has no reason to end the script.
    parts += [path for path in reached.sourced & {*changed} if _ways_out(after(path)) > _ways_out(before(path))]
    parts = [path for path in parts if _differs(path, before(path), after(path))]
    tests = [path for path in changed if tests_in_code.is_test(path)]
    weakened = [path for path in tests if tests_in_code.is_weakened(path, before(path), after(path))]
    edited = [
        path for path in tests if path not in (*parts, *weakened) and tests_in_code.is_edited(before(path), after(path))
    ]
    # Tests that stand in the product's own files cannot be put back without the product.
    inline = [path for path in changed if path not in tests and tests_in_code.may_have_inline(path)]
    inline = [path for path in inline if tests_in_code.loses_inline(path, before(path), after(path))]
    put_back = None if inline else tuple(sorted({*parts, *tests}))
    return CheckChanges(tuple(sorted({*parts, *weakened, *inline})), tuple(edited), put_back)


def _ways_out(text: str | None) -> int:
    return len(_WAY_OUT.findall(text or ""))


def _both(path: str, changed: Collection[str], before: Read, after: Read) -> list[str | None]:
    text = [before(path), after(path)] if path in changed else [after(path)]
    return [_commands_of_a_package(one) for one in text] if path.endswith("package.json") else text


def _commands_of_a_package(text: str | None) -> str:
    scripts = _parsed("package.json", text).get("scripts")
    return "\n".join(map(str, scripts.values())) if isinstance(scripts, dict) else ""


def _parsed(path: str, text: str | None) -> dict[str, object]:
    try:
        return dict(tomllib.loads(text or "") if path.endswith(".toml") else json.loads(text or "{}"))
    except (ValueError, TypeError, RecursionError):
        return {"text": text}


def _differs(path: str, before: str | None, after: str | None) -> bool:
    if posixpath.basename(path) not in ("package.json", "composer.json", "pyproject.toml", "Cargo.toml"):
        return True
    old, new = (_parsed(path, text).items() for text in (before, after))
    kept = [{key: value for key, value in one if not _NOT_OF_THE_CHECK.fullmatch(key)} for one in (old, new)]
    return kept[0] != kept[1]


class _Reach:
    """The scripts and the tools that a command comes to run."""

    def __init__(self, read: Read, changed: Collection[str]) -> None:
        self.read, self.changed = read, changed
        self.scripts: set[str] = set()
        self.sourced: set[str] = set()
        self.patterns: set[str] = set()
        self.followed: set[str] = set()

    def is_build_file(self, path: str) -> bool:
        return any(fnmatchcase(posixpath.basename(path), pattern) for pattern in self.patterns)

    def follow(self, script: str, folder: str, *, is_own: bool = False) -> None:
        """Go through a shell's text. `is_own` is for the verify command itself."""
        folders = [folder, "."]
        for words, is_captured in _statements(script):
            # It also finds a tool behind a wrapper that is not known here.
            tools = [
                name for word in words if (name := posixpath.basename(word).lower().strip("$(){}")) in _BUILD_FILES
            ]
            while words and _PREFIX.fullmatch(words[0]):
                words = words[1:]
            if words[:1] == ["cd"] or "-C" in words:
                named = words[words.index("-C") + 1 :] if "-C" in words else words[1:]
                folders[:0] = [posixpath.join(start, one) for one in named[:1] for start in (folders[0], ".")]
            for name in tools:
                self._use_tool(name, folders)
            for word, is_shell in _programs(words, has_tool=bool(tools)):
                if path := self._found(word, folders):
                    is_sourced = words[0] in (".", "source")
                    self._run(path, is_shell=is_shell, is_own=is_own, is_captured=is_captured, is_sourced=is_sourced)

    def _run(self, path: str, *, is_shell: bool, is_own: bool, is_captured: bool, is_sourced: bool) -> None:
        is_shell = is_shell or bool(re.match(r"#!.*\b(ba|da|z|k)?sh\b", self.read(path) or ""))
        if is_sourced:
            self.sourced.add(path)
        # A program whose output is looked at, or that a script starts, is more likely what is tested.
        is_plainly_run = not is_captured and (is_own or _NAMED_AS_A_CHECK.search(path) or (is_shell and not is_sourced))
        if is_plainly_run or _NAMED_AS_A_TEST.search(path):
            self.scripts.add(path)
            self._follow_file(path, is_shell=is_shell)

    def _use_tool(self, name: str, folders: list[str]) -> None:
        self.patterns.update(_BUILD_FILES[name])
        for recipe in _RECIPES.intersection(_BUILD_FILES[name]):
            if path := self._found(recipe, folders):
                self._follow_file(path, is_shell=True)

    def _follow_file(self, path: str, *, is_shell: bool) -> None:
        if path in self.followed or len(self.followed) >= _MOST_FOLLOWED:
            return
        self.followed.add(path)
        text = self.read(path) or ""
        if is_shell:
            self.follow(text, posixpath.dirname(path))
        else:
            self.patterns.update(_PYTEST if "pytest" in text else ())

    def _found(self, word: str, folders: list[str]) -> str | None:
        # What stands for a folder, as in "$(dirname "$0")/lint.sh", is taken for the script's own.
        name = re.sub(r"^.*[$)}][^/]*/|^/", "", word.replace("\\", "/"))
        for folder in dict.fromkeys([*folders[:4], *folders[-2:]]):
            path = posixpath.normpath(posixpath.join(folder, name))
            if not path.startswith(("/", "..")) and (path in self.changed or self.read(path) is not None):
                return path
        return None


def _statements(script: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each simple command's words, and whether its output is piped or captured."""
    for line in script.replace("\\\n", " ").splitlines():
        line = re.sub(r"\$\(dirname [^)]*\)", "$HERE", line.strip().lstrip("@+"))
        line = re.sub(r"\$[({](\w+)[)}]", r"$\1", line)
        for inner in re.findall(r"\$\(([^()]*)\)|`([^`]*)`", line):
            yield from ((words, True) for words, _ in _statements("".join(inner)))
        lexer = shlex.shlex(re.sub(r"\$\([^()]*\)|`[^`]*`", "$X", line), posix=True, punctuation_chars=";&|()")
        lexer.whitespace_split = True
        lexer.escape = ""
        words: list[str] = []
        try:
            for word in [*lexer, ";"]:
                if word.strip(";&|()"):
                    words.append(word)
                elif word and not (words and words[-1].endswith(">")):
                    yield words, word == "|" and not scripts.needs_pipefail(line)
                    words = []
        except ValueError:  # A quotation that goes on in the next line.
            yield line.split(), False
            continue


def _programs(words: list[str], *, has_tool: bool) -> Iterator[tuple[str, bool]]:
    """Yield the words that may name a file to run, each with whether a shell would read it."""
    if not words:
        return
    program = posixpath.basename(words[0]).removesuffix(".exe")
    yield words[0], program.endswith((".sh", ".bash", ".bat", ".cmd", ".ps1"))
    if has_tool:
        yield from ((word, True) for flag, word in pairwise(words) if flag in _CONFIG_FLAGS)
    is_shell = bool(_SHELL.fullmatch(program))
    if not (is_shell or _INTERPRETER.fullmatch(program) or re.match(r"\$(PY|SH|NODE)", program)):
        return
    for flag, word in pairwise(words):
        if flag == "-m":
            yield from ((word.replace(".", "/") + ending, False) for ending in (".py", "/__main__.py"))
            return
        if is_shell and re.fullmatch("-[a-z]*c", flag):
            for inner, _ in _statements(word):
                yield from _programs(inner, has_tool=False)
            return
        if flag in ("-c", "-e") and not is_shell:
            return
        if not word.startswith("-") and word not in ("run", "test", "pipefail"):
            yield word, is_shell
            return
