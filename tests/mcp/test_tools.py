import json

import pytest

from afterchat.catalog import OPERATIONS, TOOLS
from afterchat.mcp.instructions import INSTRUCTIONS
from afterchat.mcp.server import tool_list

pytestmark = pytest.mark.sqlite


def test_the_tools_keep_to_their_budgets():
    listed = [{"name": t.name, "description": t.description, "inputSchema": t.input_schema} for t in tool_list()]
    assert len(json.dumps(listed[:17], separators=(",", ":"))) <= 14_000
    assert len(json.dumps(listed, separators=(",", ":"))) <= 18_000
    assert len(INSTRUCTIONS) <= 1500


def test_schemas_are_flat():
    for tool in tool_list():
        files = (tool.meta or {}).get("openai/fileParams", [])
        for name, field in tool.input_schema["properties"].items():
            if name in files:
                assert (field["type"], field["required"]) == ("object", ["download_url", "file_id"])
                assert set(field["properties"]) == {"download_url", "file_id", "mime_type", "file_name"}
                continue
            assert set(field) <= {"type", "enum", "description", "items"}
            assert field["type"] in ("string", "integer", "number", "boolean", "array")
            assert (field["type"] == "array") == ("items" in field)
        assert tool.output_schema is None


def test_each_tool_is_an_operation_and_is_annotated_as_what_it_does():
    for tool in tool_list():
        operation = OPERATIONS[tool.name]
        assert tool.title and tool.title == tool.annotations.title
        assert tool.annotations.read_only_hint == (operation.effect == "read")
        assert tool.annotations.destructive_hint == (operation.effect == "destructive")


def test_each_schema_says_what_pydantic_would():
    def flat(field):
        field = field | field.get("anyOf", [{}])[0]
        kept = {key: field[key] for key in ("type", "enum", "description", "properties", "required") if key in field}
        return kept | {"items": flat(field["items"])} if "items" in field else kept

    for tool in tool_list():
        full, unlisted = OPERATIONS[tool.name].args.model_json_schema(), TOOLS[tool.name].unlisted
        expected = {name: flat(field) for name, field in full["properties"].items() if name not in unlisted}
        for name, field in OPERATIONS[tool.name].args.model_fields.items():
            # What `fields.details` adds is only for the API's reference.
            if field.json_schema_extra and name in expected:
                assert expected[name].pop("description").startswith(field.description or "")
                if field.description:
                    expected[name]["description"] = field.description
        assert (tool.input_schema["properties"], tool.input_schema.get("required")) == (expected, full.get("required"))
