"""Advice that both an operation and a rendered result give."""

from afterchat.messages import Message, PerFace, say


def how_to_restore(record_type: str, ref: str) -> Message:
    how = PerFace("Updating it with deleted=false", cli=f"`afterchat {record_type} restore {ref}`", web="Its page")
    return say("It is deleted. {} restores it.", how)


FIND_IN_A_FILE = PerFace("read_file with find", cli="`afterchat file read --find`", web="Find, on the file's page,")
