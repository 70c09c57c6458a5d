"""Exports and backups: making them, restoring from them, and merging one in. They need the store on this machine."""
