"""An MCP server with one tool. A task copies this file and runs it over stdio: `python3 FILE SALT`."""

import hashlib
import json
import sys
from typing import Any, NamedTuple


class Lookup(NamedTuple):
    """A tool from one string to a number that cannot be worked out by reading."""

    name: str
    description: str
    parameter: str
    salt: str

    def value(self, key: str) -> int:
        return 10_000 + int(hashlib.sha256(f"{self.salt} {key.lower()}".encode()).hexdigest(), 16) % 90_000


def postage(salt: str) -> Lookup:
    return Lookup("postage", "The postage for a parcel, in cents.", "parcel", salt)


def respond(message: dict[str, Any], lookup: Lookup) -> dict[str, Any] | None:
    """None for a notification."""
    if "id" not in message:
        return None
    method, given = message.get("method"), message.get("params") or {}
    envelope = {"jsonrpc": "2.0", "id": message["id"]}
    result: dict[str, Any] = {}
    if method == "initialize":
        result = {
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": lookup.name, "version": "1"},
        }
    elif method == "tools/list":
        properties = {lookup.parameter: {"type": "string"}}
        schema = {"type": "object", "properties": properties, "required": [lookup.parameter]}
        result = {"tools": [{"name": lookup.name, "description": lookup.description, "inputSchema": schema}]}
    elif method == "tools/call":
        key = (given.get("arguments") or {}).get(lookup.parameter)
        text = str(lookup.value(str(key))) if key else f"{lookup.parameter} is missing."
        result = {"content": [{"type": "text", "text": text}], "isError": not key}
    elif method != "ping":
        return envelope | {"error": {"code": -32601, "message": "Method not found"}}
    return envelope | {"result": result}


if __name__ == "__main__":
    for line in sys.stdin:
        if response := respond(json.loads(line), postage(sys.argv[1])):
            print(json.dumps(response), flush=True)
