"""Runs workspaces for a server, which it asks for work over HTTP. It knows no database."""
