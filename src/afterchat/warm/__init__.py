"""The warm process: one for each store, which keeps Django and the model loaded for commands, hooks and chats.

Nothing here imports more than the standard library, since each command loads it.
"""
