"""AI clients: one file for each, with where it keeps its settings and what it takes for a model to see ours."""

from afterchat.clients.base import Client
from afterchat.clients.claude import Claude
from afterchat.clients.codex import Codex
from afterchat.clients.cursor import Cursor
from afterchat.clients.gemini import Gemini
from afterchat.clients.opencode import OpenCode
from afterchat.clients.vibe import Vibe
from afterchat.clients.vscode import VSCode

CLIENTS: dict[str, Client] = {
    client.name: client for client in (Claude(), Codex(), Gemini(), OpenCode(), Cursor(), VSCode(), Vibe())
}
