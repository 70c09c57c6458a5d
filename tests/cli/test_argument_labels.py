from click.testing import CliRunner

from afterchat.cli.top import afterchat


def test_an_error_names_an_argument_without_its_optional_part(owner):
    done = CliRunner().invoke(afterchat, ["why", "/etc/passwd", "-p", "SHOP"])
    assert "PATH: " in done.stderr
    assert "[" not in done.stderr
