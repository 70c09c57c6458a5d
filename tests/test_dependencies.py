import re
import tomllib
from importlib.metadata import packages_distributions

import pytest

from tests.support.processes import ROOT

pytestmark = pytest.mark.sqlite
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
NEEDED = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["s3"]


def name_of(requirement):
    return re.match(r"[\w.-]+", requirement)[0].lower().replace("_", "-")


def test_no_dependency_can_resolve_to_a_new_major_version():
    pinned = {name_of(line) for line in (ROOT / "constraints.txt").read_text().splitlines() if "==" in line}
    for requirement in [*NEEDED, *PROJECT["optional-dependencies"]["dev"][1:]]:
        assert re.search(r",<[\d.]+(;|$)", requirement)
        assert name_of(requirement) in pinned


def test_all_that_the_source_imports_is_declared_and_so_has_a_bound():
    source = "\n".join(file.read_text() for file in (ROOT / "src").rglob("*.py"))
    distributions = packages_distributions()
    imported = set(re.findall(r"(?m)^\s*(?:from|import) (\w+)", source)) & set(distributions) - {"afterchat"}
    # pydantic pins its core to one version.
    used = {name_of(distributions[module][0]) for module in imported} - {"pydantic-core"}
    assert used <= set(map(name_of, NEEDED))
