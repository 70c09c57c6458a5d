"""What scripts/generate writes. The tests fail while any of it is stale."""

import re
from pathlib import Path

import click

from afterchat.ops import gateway
from tests.docs import import_formats_page, limits_page, operations_page, settings_page
from tests.promises import surface

DOCS = Path(__file__).parents[2] / "docs"
NOTICE = "<!-- scripts/generate writes this page from the code. -->"


def pages():
    return {
        DOCS / "tools.md": tools(),
        DOCS / "commands.md": commands(),
        DOCS / "operations.md": f"{NOTICE}\n\n{operations_page.text()}\n",
        DOCS / "limits.md": f"{NOTICE}\n\n{limits_page.text()}\n",
        DOCS / "settings.md": f"{NOTICE}\n\n{settings_page.text()}\n",
        DOCS / "import-formats.md": f"{NOTICE}\n\n{import_formats_page.text()}\n",
    }


def tools():
    from afterchat.mcp.instructions import INSTRUCTIONS
    from afterchat.mcp.server import tool_list

    parts = [NOTICE, "# MCP tools", "This is all that a model is told. The server's instructions are:"]
    parts.append("\n".join(f"> {line}" for line in INSTRUCTIONS.splitlines()))
    for tool in tool_list():
        rows = ["| Argument | Type | |", "|---|---|---|"]
        for name, field in tool.input_schema["properties"].items():
            kind = ", ".join(field.get("enum", ())) or {"array": "list of strings"}.get(field["type"], field["type"])
            required = "Required. " * (name in tool.input_schema.get("required", ()))
            rows.append(f"| `{name}` | {kind} | {(required + field.get('description', '')).strip()} |")
        parts += [f"## {tool.name}", tool.description, "\n".join(rows)]
    return "\n\n".join(parts) + "\n"


def commands():
    from afterchat.cli.top import afterchat

    parts = [
        NOTICE,
        "# Commands",
        "`--json`, `--agent NAME`, `--as-owner` and `--not-a-secret` may stand before or after any command, and are "
        "listed once. "
        "Exit codes: 0 fine, 1 refused or a check failed, 2 wrong usage. With `--json`, a failure is "
        '`{"error": {"code": ..., "message": ...}}`. `create` and `new` also mean `add`; `update` means `edit`.',
    ]

    def describe(command, name, parent):
        settings = command.context_settings | {"terminal_width": 110}
        context = command.context_class(command, info_name=name, parent=parent, **settings)
        if parent is None or not isinstance(command, click.Group) or command.invoke_without_command:
            text = command.get_help(context)
            if parent:
                text = re.sub(r"\n  (--json|--agent|--as-owner|--not-a-secret|(-h, )?--help) .*(\n {4,}.*)*", "", text)
            parts.extend([f"## {context.command_path}", f"```\n{text.removesuffix('Options:').strip()}\n```"])
        for child, inner in getattr(command, "commands", {}).items():
            if parent is None or inner is not afterchat.commands.get(child):
                describe(inner, child, context)

    describe(afterchat, "afterchat", None)
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    gateway.load(web=True)
    for path, text in pages().items():
        path.write_text(text)
    surface.SNAPSHOT.write_text("".join(f"{line}\n" for line in sorted(surface.committed() | surface.documented())))
