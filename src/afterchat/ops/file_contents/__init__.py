"""What is in a stored file: its text, its members and its pictures.

A file has one text, in UTF-8, stored by its own SHA-256. For plain UTF-8 that is the file itself. An archive's text is
its members' one after another, and each `Part` row is a stretch of it. The count of newlines before every 64 KB is kept
with the file, so finding a line takes one small read.
"""
