import subprocess

import pytest

from afterchat.text import scripts

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(
    ("script", "exit_code"),
    [
        ("(exit 3)\ntrue", 3),
        ("(exit 3); true", 3),
        ("(exit 3) && true  # it's fine\ntrue", 3),
        ("true &&\n  (exit 3) && \\\n true\ntrue", 3),
        ("false && true; true", 1),
        ("[ -f /nowhere ] && . /nowhere; test 'a;b' = a\\;b", 0),
        ("! true\ntrue", 1),
        ("(exit 3) | tee /dev/null", 3),
        ("true\r\ntrue\r\n", 0),
        ("false || true\ntrue", 0),
        ("yes | head -1 | grep -q y", 0),
        ("if false && true\nthen exit 1\nfi\nfor a in 1 2; do\n  true && true\ndone", 0),
        ("case a in\n a) true && true ;;\nesac", 0),
        ("cat <<END | grep -c . | grep -qx 1\na && b\nEND", 0),
        ("test 'a && b\nc' != ''", 0),
        ("(exit 5); test $? = 5", 0),
    ],
)
def test_a_script_ends_at_its_first_failure_and_otherwise_as_it_would(script, exit_code):
    for shell in ["bash"] if scripts.needs_pipefail(script) else ["sh", "bash"]:
        strict = scripts.strict(script, has_pipefail=shell == "bash")
        assert subprocess.run([shell, "-c", strict], capture_output=True).returncode == exit_code
