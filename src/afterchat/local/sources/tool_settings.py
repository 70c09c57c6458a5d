"""Where other tools' settings say that their files are. Settings that cannot be read name nothing."""

import json
import re
from pathlib import Path

from afterchat.formats.text import readable

_MOST_BYTES = 1_000_000
_OBSIDIAN_TEMPLATES = (
    ("templates.json", "folder"),
    ("daily-notes.json", "template"),
    ("plugins/templater-obsidian/data.json", "templates_folder"),
)
_MCP_SETTINGS = (".mcp.json", ".cursor/mcp.json", ".vscode/mcp.json")


def decision_folders(top: Path) -> list[Path]:
    """List the folders of adr-tools and of log4brains, which has one for each package."""
    names = _text(top / ".adr-dir").splitlines()[:1]
    names += _yaml_values(top / ".log4brains.yml", "adrFolder")
    return _within(top, names)


def backlog_folder(top: Path) -> Path | None:
    """Give the folder that Backlog.md has been told to use."""
    names = _yaml_values(top / "backlog.config.yml", "backlog_directory|backlogDirectory")
    return next((folder for folder in _within(top, names) if folder != top), None)


def memory_files(top: Path) -> list[Path]:
    """List the files in this folder that clients give to the MCP memory server."""
    texts = "\n".join(_text(top / name) for name in _MCP_SETTINGS)
    return _within(top, re.findall(r'"MEMORY_FILE_PATH"\s*:\s*"(?:\$\{[^}"]*\}/)?([^"]+)"', texts))


def obsidian_templates(vault: Path) -> list[Path]:
    """List a vault's folders of templates, and its template for daily notes."""
    names = []
    for file, key in _OBSIDIAN_TEMPLATES:
        try:
            name = json.loads(_text(vault / ".obsidian" / file))[key].strip("/")
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            continue
        names.append(f"{name.removesuffix('.md')}.md" if key == "template" else name)
    return [path for path in _within(vault, names) if path != vault]


def _yaml_values(file: Path, keys: str) -> list[str]:
    # By lines, as Backlog.md does, so that a fault elsewhere in the file hides nothing.
    values = re.findall(rf"(?m)^[ \t-]*(?:{keys})[ \t]*:(.*)", _text(file))
    return [value.partition(" #")[0].strip().strip("'\"") for value in values]


def _within(top: Path, names: list[str]) -> list[Path]:
    """Keep the paths that stay in the folder, since anyone may have committed the settings."""
    paths = [top / name.strip().replace("\\", "/") for name in names if name.strip() and name.isprintable()]
    return [path for path in paths if path.is_relative_to(top) and ".." not in path.relative_to(top).parts]


def _text(file: Path) -> str:
    try:
        if not file.is_file() or file.stat().st_size > _MOST_BYTES:
            return ""
        decoded = readable(file.read_bytes(), None)
    except OSError:
        return ""
    return decoded[0] if decoded else ""
