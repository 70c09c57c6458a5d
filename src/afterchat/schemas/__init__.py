"""The arguments and results of every operation, and the words and limits that they share."""
