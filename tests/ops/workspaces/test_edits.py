import hashlib
from functools import partial

import pytest

from afterchat.runner.helper_files import Changed, Draft
from tests.support.embeddings import eventually

pytestmark = pytest.mark.sqlite


def test_an_edit_keeps_the_mode_and_the_link_and_shows_its_lines(builder, shell):
    shell("seq 400000 | sed 's/$/\\r/' >n.txt; chmod 551 n.txt; ln -s n.txt link; ln -s /etc/hosts out")
    edit = partial(builder.text, "write_workspace_file", workspace="WS-1", text="")
    said = edit(path="link", old_text="\n399999\n", new_text="\na\nb\n")
    assert said.startswith("WS-1:n.txt edited (")
    assert said.splitlines()[1:] == ["399997| 399997", "399998| 399998", "399999| a", "400000| b", "400001| 400000"]
    assert shell("stat -c %a n.txt; readlink link; grep -c $'\\r$' n.txt; ls -A | wc -l") == "551\nn.txt\n400001\n3"
    assert "is unchanged" in edit(path="n.txt", old_string="a", new_string="a")

    refused = partial(builder.refused, "write_workspace_file", workspace="WS-1", old_text="1")
    assert "needs new_text" in refused(path="n.txt")
    assert "exactly one of" in refused(path="n.txt", new_text="", text="whole")
    for path, why in {"n.txt": "over 10 times", "out": "a link leads out", ".": "a folder", "no": "No such"}.items():
        assert why in refused(path=path, new_text="")


def test_a_repeat_edits_once(builder, shell):
    from afterchat.errors import Conflict
    from afterchat.ops import gateway

    shell.write("a", "one\n")
    asked = {"workspace": "WS-1", "path": "a", "old_text": "one", "new_text": "one more"}
    first, second = (
        gateway.call(builder.caller, "write_workspace_file", asked, idempotency_key="key") for _ in range(2)
    )
    assert first == second and shell("cat a") == "one more"
    with pytest.raises(Conflict):
        gateway.call(builder.caller, "write_workspace_file", asked | {"new_text": "two"}, idempotency_key="key")


def test_a_file_that_a_command_is_writing_is_left_to_it(builder, shell):
    shell.start("exec >>log; echo one; read")
    eventually(lambda: shell.run("grep one log").exit_code == 0)
    said = builder.refused("write_workspace_file", workspace="WS-1", path="log", old_text="one", new_text="two")
    assert "has it open for writing" in said and shell("cat log; ls -A") == "one\nlog"


def test_a_change_since_the_file_was_read_is_not_overwritten(tmp_path):
    (file := tmp_path / "a").write_text("theirs")
    draft = Draft()
    draft.begin(str(file))
    draft.add(b"ours")
    with pytest.raises(Changed):
        draft.replace_if_unchanged(str(file), hashlib.sha256(b"former").hexdigest())
    assert file.read_text() == "theirs"
