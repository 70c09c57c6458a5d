"""The MCP face, over stdio and Streamable HTTP."""
