"""`robotlab mcp`: a server's commands as the tools of an MCP server, by way of its HTTP API."""
