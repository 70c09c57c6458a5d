"""Checking, reindexing and purging the store."""
