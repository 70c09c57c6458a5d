import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from afterchat.clients.editing.changes import Changes
from afterchat.clients.editing.jsonc import Jsonc
from afterchat.clients.editing.toml import Toml
from afterchat.errors import Refused

pytestmark = pytest.mark.sqlite
WORDS = st.text('a/*"\\,}я ', max_size=4)
VALUES = st.recursive(
    st.integers() | WORDS | st.none(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
)


@given(
    st.dictionaries(WORDS, VALUES, max_size=4),
    st.sampled_from([None, 2, "\t"]),
    st.sampled_from(["", " // a, }", " /* ] */"]),
)
def test_adding_to_json_and_taking_it_out_again_changes_nothing_else(data, indent, comment):
    text = json.dumps(data, indent=indent).replace("\n", f"{comment}\n")
    tree = Jsonc(text)
    tree.append(["hooks", "start"], {"command": "x"})
    tree.set(["servers", "ours"], {"args": ["a"]})
    assert tree.data() == data | {"hooks": {"start": [{"command": "x"}]}, "servers": {"ours": {"args": ["a"]}}}
    assert comment or json.loads(tree.text) == tree.data()
    tree.remove("hooks", "start", 0)
    tree.remove("servers", "ours")
    assert tree.text == text


@pytest.mark.parametrize(
    "text",
    [
        'mcp_servers = { other = { command = "x" } }\n',
        'mcp_servers.other.command = "x"\n',
        "[mcp_servers.a]\n[b]\n[mcp_servers.c]\nx = 1\n",
    ],
)
def test_toml_is_edited_in_each_of_its_spellings(text):
    before = (tree := Toml(text)).data()
    tree.set(["mcp_servers", "ours"], {"args": ["a"]})
    tree.set(["mcp_servers", "ours", "more"], 1)
    assert tree.get("mcp_servers", "ours") == {"args": ["a"], "more": 1}
    tree.text += "\n# Written later\n[later]\nx = 1\n"
    tree.remove("mcp_servers", "ours")
    assert tree.data() == before | {"later": {"x": 1}} and "# Written later" in tree.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1251"])
def test_a_file_keeps_its_encoding_line_ends_mode_and_link(tmp_path, encoding):
    (real := tmp_path / "real.md").write_bytes("Правила\r\n".encode(encoding))
    real.chmod(0o640)
    (link := tmp_path / "AGENTS.md").symlink_to(real)
    with (files := Changes()).marked(link) as page:
        page.put("Ours")
    files.make()
    assert real.read_bytes().decode(encoding).startswith("Правила\r\n\r\n<!-- afterchat:begin -->\r\nOurs\r\n")
    assert link.is_symlink() and real.stat().st_mode & 0o777 == 0o640


def test_a_file_is_read_anew_after_an_edit(tmp_path):
    file = tmp_path / "settings.json"
    file.write_text('{"port": 1}')
    changes = Changes()
    before = changes.read(file)
    with changes.tree(file) as tree:
        tree.set(["port"], 2)
    assert (before.get("port"), changes.read(file).get("port")) == (1, 2)


def test_a_file_that_its_client_has_changed_meanwhile_is_not_overwritten(tmp_path):
    (files := Changes()).put(tmp_path / "a", "ours")
    files.put(tmp_path / "b", "ours")
    (tmp_path / "b").write_text("theirs")
    with pytest.raises(Refused, match="just changed"):
        files.make()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("b", "theirs")]
