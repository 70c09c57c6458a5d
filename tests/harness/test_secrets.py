import json
import random
import string

from afterchat.harness import replies
from tests.support.processes import git
from tests.support.work import write

PASSWORD = "correct-horse-battery"
IN_A_FILE = "staple-lantern-river"


def a_token():
    return "ghp_" + "".join(random.Random(1).sample(string.ascii_letters + string.digits, 36))


def test_what_roles_print_is_masked_wherever_it_is_kept_and_the_run_goes_on(shop, owner, tmp_path, monkeypatch):
    monkeypatch.setenv("SHOP_PASSWORD", PASSWORD)
    write(tmp_path, "token", a_token())
    write(shop.top, ".afterchat/harness/propose.md", f"Log in with {PASSWORD}")
    write(shop.top, ".env", f"MAIL_PASSWORD={IN_A_FILE}\n")
    leak = f". '{shop.top}/.env'; echo Used $SHOP_PASSWORD and $(cat '{tmp_path}/token') and $MAIL_PASSWORD"
    shop.script(propose=[leak], build=[f"{leak} >&2; exit 1", f"{leak}; echo 41 >answer", f"{leak}; echo 42 >answer"])
    said = shop.harness("run", task := owner.task(), *shop.roles, "--retry-wait", 0)

    folder = shop.top / ".git/afterchat-harness" / shop.run().key
    # The options hold the person's own prompts and commands, which `resume` needs as they are.
    files = [one for one in folder.rglob("*") if one.is_file() and one.name != "options.json"]
    [contract] = [link.ref for link in owner.read(task).links if "-N" in link.ref]
    for stored in (
        said,
        git(shop.top, "log", "--all", "--notes=afterchat"),
        owner.read(task).model_dump_json(),
        owner.read(contract).body,
        "".join(one.read_text() for one in files),
    ):
        assert "Used *** and *** and ***" in stored
        assert not any(secret in stored for secret in (PASSWORD, IN_A_FILE, a_token()))
    assert shop.turns("propose")[0]["prompt"] == f"Log in with {PASSWORD}\n"


def test_a_secret_is_masked_before_an_answer_is_cut():
    printed = json.dumps({"type": "result", "result": f"{PASSWORD} {'.' * 990}", "is_error": True})
    reply = replies.read(printed, "", 1, [PASSWORD.encode()])
    assert reply.error.startswith("*** ") and reply.text.startswith("*** ")
