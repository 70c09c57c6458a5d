"""What is in a stored file: its text, its members and its pictures."""
