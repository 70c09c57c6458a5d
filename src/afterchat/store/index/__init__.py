"""The search index: derived from the records, and written in the same transaction as they are."""
