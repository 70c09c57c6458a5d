"""The warm process: one for each store, which keeps Django and the model loaded for commands, hooks and chats.

Nothing here imports more than the standard library, since each command loads it.

It ends when it has been idle, when its database or data folder is deleted or replaced, after a restore or an upgrade,
and when it has no caller and four other stores were used more recently. It also gives way to a caller with a newer
installation or fewer limits, and to one with other settings once it has had no caller of its own for a while.

It lends no power. Each call says who is acting, and git, verify commands, editors, prompts and the caller's files stay
in the caller's process. With AFTERCHAT_URL it only holds the connections, and each call brings its own token.
"""
