"""Text analysis and ranking. Nothing here knows about the store."""
