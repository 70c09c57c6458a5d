"""What is inside a file: its type, its text, its members and its picture. Also fetching one."""
