"""Workspaces. Operations leave jobs in the store and wait; a runner takes them, and reports."""
