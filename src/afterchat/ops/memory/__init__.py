"""What a chat is told at its start, how that stays small, and how it is measured."""
