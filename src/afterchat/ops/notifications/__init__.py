"""Telling people what waits for them: their channels, what to tell, and when."""
