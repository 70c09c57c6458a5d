"""The search index: derived from the records, and written in the same transaction as they are.

The operations write it, and not triggers, because Django's migrations drop a table's triggers on SQLite.
"""
