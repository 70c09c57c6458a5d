"""OAuth 2.1 for MCP. An app that a person allows becomes an agent of theirs, and its tokens are that agent's."""
