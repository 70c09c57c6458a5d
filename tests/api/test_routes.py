import json
import re
from concurrent.futures import ThreadPoolExecutor

import jsonschema
import pytest

from afterchat.catalog import OPERATIONS
from tests.support.processes import afterchat_json, http, serving


@pytest.fixture
def api(codex):
    with serving() as server, http(f"{server.url}/api", codex.token) as client:
        yield client


def test_answers_are_as_openapi_says_and_as_the_command_line_prints_them(api):
    spec = api.get("/openapi.json").json()
    assert set(spec["paths"]) == {f"/api/{name}" for name in (*OPERATIONS, "files", "files/{ref}")}
    assert set(re.findall(r'#/components/schemas/(\w+)"', json.dumps(spec))) <= set(spec["components"]["schemas"])
    for name, arguments in [
        ("create_task", {"project": "SHOP", "title": "Ёж", "acceptance": ["One"]}),
        ("update_task", {"ref": "SHOP-1", "comment": "Hello"}),
        ("get", {"refs": ["SHOP-1", "SHOP-1.1", "SHOP"]}),
        ("search", {"query": "еж"}),
        *((name, {}) for name in ("briefing", "list_items", "history")),
    ]:
        route = spec["paths"][f"/api/{name}"]["post"]
        for value, part in [
            (arguments, route["requestBody"]),
            (api.post(name, json=arguments).json(), route["responses"]["200"]),
        ]:
            jsonschema.validate(
                value, part["content"]["application/json"]["schema"] | {"components": spec["components"]}
            )
    assert api.post("get", json={"refs": "SHOP-1"}).json() == afterchat_json("show", "SHOP-1")


def test_each_failure_has_its_status_its_code_and_a_message(api, codex):
    ref = codex.note(body="Text")
    for name, body, status, code in [
        ("create_task", '{"titel": "x"}', 400, "invalid"),
        ("create_task", "{", 400, "invalid"),
        ("create_task", b"\xff\xfe\xfd", 400, "invalid"),
        ("create_task", "[" * 100_000, 400, "invalid"),
        ("create_task", '{"project": "SHOP", "title": "\\ud800"}', 400, "invalid"),
        ("create_task", '{"title": "x"}', 400, "refused"),
        ("create_task", '{"title": "x", "project": "FARM"}', 403, "forbidden"),
        ("purge", f'{{"ref": "{ref}"}}', 403, "forbidden"),
        ("get", '{"refs": "SHOP-9"}', 404, "not_found"),
        ("create_tsk", "{}", 404, "not_found"),
        ("update_note", f'{{"ref": "{ref}", "body": "New"}}', 409, "conflict"),
    ]:
        answer = api.post(name, content=body)
        assert (answer.status_code, answer.json()["error"]["code"]) == (status, code)
    assert api.post("create_note", content=b" " * (32 * 2**20 + 1)).status_code == 413
    assert api.get("briefing").status_code == 405


def test_a_write_that_is_sent_again_with_its_key_is_made_once(api, codex):
    ref = codex.note()

    def append(text, key="key-1"):
        return api.post("update_note", json={"ref": ref, "append": text}, headers={"Idempotency-Key": key})

    with ThreadPoolExecutor(6) as pool:
        answers = [answer.json() for answer in pool.map(append, ["Once"] * 6)]
    assert answers == [answers[0]] * 6
    assert append("Other").status_code == 409
    assert append("Once", key="key-2").json()["body"] == "Once\nOnce"
