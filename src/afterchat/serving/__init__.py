"""The HTTP server: one ASGI app around the faces, with its guard and its health checks."""
