"""Schemathesis sends what the OpenAPI description allows, and what it does not."""

import subprocess
import sys
from pathlib import Path

from afterchat.catalog import OPERATIONS
from tests.support.processes import serving
from tests.support.workspaces import pretended_runner

# Most calls would stop at a lookup if they never named what exists. No address is ever made up, or it would be fetched,
# and there is no runner and no classifier, so no command that is made up is run.
HOOKS = """
import gc, random, zlib
import schemathesis
from afterchat.ops import gateway

gc.set_threshold(100_000)  # Making up requests leaves many objects, and few circles.
gateway.load()
from afterchat.catalog import OPERATIONS

REAL = {
    "project": ["SHOP"], "key": ["SHOP"], "move_to": ["FARM"], "task": ["SHOP-1", "SHOP-2"], "file": ["SHOP-F1"],
    "ref": ["SHOP-1", "SHOP-N1", "SHOP-F1"], "refs": [["SHOP-1"], ["SHOP-F1#L1"]], "name": ["codex", "ada"],
    "since": ["1h"], "expires": ["1h"], "write": [["SHOP"]], "read": [[]], "admin": [["SHOP"]], "link": [["SHOP-N1"]],
    "workspace": ["WS-1"], "env": ["A", ["A=b"]], "secret": ["a secret"],
}

@schemathesis.hook
def before_call(context, case, kwargs):
    if isinstance(case.body, dict) and "/files" not in case.path:
        dice = zlib.crc32(ascii(case.body).encode())
        if dice % 4:
            model = OPERATIONS[case.path.removeprefix("/api/")].args.model_fields
            wild = random.Random(dice).sample(sorted(case.body), min(len(case.body), 2))
            case.body = {n: one for n, one in case.body.items() if n in wild or (n in model and model[n].is_required())}
            for name in model.keys() & REAL.keys() & {*case.body, "project"}:
                case.body[name] = REAL[name][dice // 4 % len(REAL[name])]
        for name in ("url", "attachment", "classifier", "wait"):
            case.body.pop(name, None)
        if case.path.endswith("create_workspace"):  # Or it would wait for one.
            case.body["runner"] = "server"
    # Left to default, the name would be the fuzzer's own, which would then be shut out.
    if case.path.endswith("_token"):
        case.body = (case.body if isinstance(case.body, dict) else {}) | {"name": "codex"}
        case.media_type = "application/json"
"""


def test_no_request_gets_a_500(owner, codex, tmp_path, request):
    owner.task(), owner.start_work(task=owner.task("Two")), owner.note(), owner.file("words"), owner.new_person("ada")
    (tmp_path / "hooks.py").write_text(HOOKS)
    with pretended_runner():
        owner.create_workspace(project="SHOP")
    with serving("--no-runner", env={"AFTERCHAT_RATE_LIMIT": "1000000"}) as server:
        command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/api/openapi.json"]
        command += ["--checks", "not_a_server_error", "--phases", "fuzzing", "--mode", "all", "--seed", "1"]
        command += ["--max-examples", request.config.getoption("--fuzz"), "--generation-database", "none"]
        command += ["--header", f"Authorization: Bearer {owner.issue_token().token}", "--suppress-health-check", "all"]
        environment = {"SCHEMATHESIS_HOOKS": "hooks", "PYTHONPATH": str(tmp_path), "AFTERCHAT_HOME": str(tmp_path)}
        done = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Authentication failed" not in done.stdout, done.stdout
    assert f"Tested: {len(OPERATIONS) + 2}" in done.stdout
    written = {event.kind for event in owner.history(limit=1000).events if event.client.startswith("schemathesis")}
    print(done.stdout, written)
    assert len(written) >= 8
