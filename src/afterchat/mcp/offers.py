"""Which clients are told that there are resources."""

from typing import Any

# These give their model tools for reading resources, in every request, as soon as a server declares any. By the start
# of the name that a client gives. tests/clients/test_real_clients.py holds this to what they do.
_PAY_FOR_RESOURCES = ("claude-code", "gemini-cli", "opencode")


def has_resources(client: str) -> bool:
    return not client.lower().startswith(_PAY_FOR_RESOURCES)


def client_in(params: Any) -> str:
    """Give the client's name from the parameters of `initialize`."""
    client = params.get("clientInfo") if isinstance(params, dict) else None
    return str(client.get("name", "")) if isinstance(client, dict) else ""
