"""Search quality and speed, through MCP, for Afterchat and its peers."""
