"""The entry points: commands, hooks, the MCP server and the viewer. Each parses, calls the API, and prints."""
