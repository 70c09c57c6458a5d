"""Other tools' files, read into the one shape that `import_batch` takes. `recognition` is the way in.

docs/import-formats.md is generated from the readers' docstrings, so those are Markdown, written for users.
"""
