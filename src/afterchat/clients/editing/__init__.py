"""Editing other programs' files, so that all that is not ours stays as it was."""
