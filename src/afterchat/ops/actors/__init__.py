"""People and agents: who they are, what they are granted, and the keys by which they are known."""
