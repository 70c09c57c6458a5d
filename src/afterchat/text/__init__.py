"""Algorithms on plain text, which know nothing of Afterchat."""
