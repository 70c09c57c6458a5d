"""Sending one message to one address or command."""
