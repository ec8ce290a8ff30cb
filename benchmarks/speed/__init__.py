"""Speed and cost, beside llm and hermes-agent, against an instant loopback server."""
