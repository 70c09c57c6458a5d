"""OAuth 2.1 for MCP. An app that a person allows becomes an agent of theirs, and its tokens are that agent's.

Only `serve`, `backup` and `restore` load the OAuth toolkit. Other commands must still be able to revoke an app, so the
toolkit's tokens count only while the agent has a row in our own `Token` table for that app's consent.
"""
