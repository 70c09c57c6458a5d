"""The files by which systemd or launchd keeps a server, a runner or a dispatcher running."""
