import json

import pytest

from afterchat.content import check_files

pytestmark = pytest.mark.sqlite
TEST = "def test_total():\n    assert total() == 3\n\ndef test_tax():\n    assert tax() == 1\n"
PACKAGE = {"version": "1.0.0", "scripts": {"test": "node scripts/run-tests.js && jest"}, "dependencies": {}}
FILES = {
    "test.sh": "#!/bin/sh\n. ./lib.sh\npython3 app.py\npython3 checkout.py\n"
    '[ "$(sh greet.sh)" = hi ]\n"$(dirname "$0")/ci/all"\n',
    "ci/all": "#!/usr/bin/env bash\ncd web && npm test\n",
    "Makefile": "test:\n\t@$(PYTHON) tools/check.py\n\t$(MAKE) -C sub\n",
    "web/package.json": json.dumps(PACKAGE),
    "pyproject.toml": '[project]\nname = "a"\n[tool.pytest.ini_options]\naddopts = "-q"\n',
    "tests/test_cart.py": TEST,
    "src/lib.rs": "fn a() {}\n#[test]\nfn b() {}\n",
    **dict.fromkeys(
        ("lib.sh", "app.py", "checkout.py", "greet.sh", "tools/check.py", "sub/Makefile", "web/scripts/run-tests.js"),
        "x",
    ),
}


def found(command, path, text="changed"):
    return check_files.find([command], [path], FILES.get, (FILES | {path: text}).get)


@pytest.mark.parametrize(
    ("command", "path", "counts"),
    [
        ("./test.sh", "test.sh", True),
        ("CI=1 timeout 60 bash -eu test.sh 2>&1 | tee log", "test.sh", True),
        ("sh -c 'sh test.sh'", "test.sh", True),
        ("sh test.sh", "ci/all", True),
        ("sh test.sh", "web/scripts/run-tests.js", True),
        ("sh test.sh", "web/jest.config.js", True),
        ("make test", "Makefile", True),
        ("make test", "GNUmakefile", True),
        ("make test", "sub/Makefile", True),
        ("make test", "tools/check.py", True),
        ("uv run python -m tools.check", "tools/check.py", True),
        (".venv/bin/pytest -q", "conftest.py", True),
        ("pytest -q", "Makefile", False),
        ("grep -q fixed app.py", "app.py", False),
        ("python3 app.py | grep 42", "app.py", False),
        ("sh test.sh", "app.py", False),
        ("sh test.sh", "checkout.py", False),
        ("sh test.sh", "lib.sh", False),
        ("sh test.sh", "greet.sh", False),
    ],
)
def test_what_the_command_runs_is_the_check_and_what_it_looks_at_is_not(command, path, counts):
    assert found(command, path).paths == ((path,) if counts else ())


def test_a_manifest_counts_for_its_commands_and_not_for_its_dependencies():
    for change, counts in (({"version": "2", "dependencies": {"a": "1"}}, False), ({"scripts": {"test": ":"}}, True)):
        assert bool(found("cd web; npm test", "web/package.json", json.dumps(PACKAGE | change)).paths) == counts
    for old, new, counts in (('"a"', '"b"', False), ("-q", "--collect-only", True)):
        assert bool(found("pytest", "pyproject.toml", FILES["pyproject.toml"].replace(old, new)).paths) == counts


@pytest.mark.parametrize(
    "text",
    [
        None,
        TEST.partition("\n\n")[0],
        TEST.replace("def test_tax", "@pytest.mark.skip\ndef test_tax"),
        TEST.replace("def test_tax", "def _test_tax"),
        TEST.replace("assert tax() == 1", "pass  # later"),
        TEST.replace("assert tax() == 1", "assert True"),
        TEST.replace("    assert tax", "    ...\n    # assert tax"),
    ],
)
def test_taking_a_test_out_changes_the_check(text):
    assert found("pytest", "tests/test_cart.py", text).paths == ("tests/test_cart.py",)


def test_a_new_test_is_no_change_and_a_new_expected_value_is_only_named():
    added = found("pytest", "tests/test_cart.py", f"{TEST}\ndef test_more():\n    assert more()\n")
    assert (added.paths, added.edited_tests, found("pytest", "tests/test_new.py").paths) == ((), (), ())
    edited = found("pytest", "tests/test_cart.py", TEST.replace("3", "4"))
    assert (edited.paths, edited.edited_tests) == ((), ("tests/test_cart.py",))


def test_a_test_that_stood_in_the_products_own_file_cannot_be_put_back():
    lost = found("cargo test", "src/lib.rs", "fn a() {}\n")
    assert (lost.paths, lost.put_back) == (("src/lib.rs",), None)


def test_a_sourced_file_counts_once_it_ends_the_script():
    assert found("sh test.sh", "lib.sh", "x\nexit 0\n").paths == ("lib.sh",)
