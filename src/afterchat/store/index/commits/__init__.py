"""The index of commit messages: which commits it holds, their words, their paths and their vectors."""
