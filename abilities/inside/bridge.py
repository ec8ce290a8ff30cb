"""The official MCP client, run beside the server in its sandbox. Nova sends it lists and calls."""

import asyncio
import json
import os
import sys
import tempfile
from typing import IO, Any

import httpx2
from mcp import Client, MCPError, StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import CONNECTION_CLOSED

MAX_TEXT = 200_000
MAX_TOOLS = 500


def run(command: list[str], url: str, env: dict[str, str], headers: dict[str, str], cwd: str) -> None:
    os.chdir(cwd or ".")
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            asyncio.run(serve(transport(command, url, env, headers, log)))
        except Exception as error:  # noqa: BLE001 - a server can fail in any way
            while isinstance(error, ExceptionGroup):
                error = error.exceptions[0]
            size = os.fstat(log.fileno()).st_size
            last = os.pread(log.fileno(), 600, max(0, size - 600)).decode(errors="replace").strip()
            raise RuntimeError(
                f"{error or type(error).__name__}." + f" Its last words: {last}" * bool(last)
            ) from None


def transport(
    command: list[str], url: str, env: dict[str, str], headers: dict[str, str], log: IO[str]
) -> Any:
    if url:
        return streamable_http_client(url, http_client=httpx2.AsyncClient(headers=headers, timeout=None))
    server = StdioServerParameters(command=command[0], args=command[1:], env=os.environ | env)
    return stdio_client(server, log)  # type: ignore[arg-type]


async def serve(connection: Any) -> None:
    channel, answer = int(sys.argv[1]), dict[str, Any]()
    async with Client(connection, cache=None) as client:
        while True:
            data = b"ok\0\0" + json.dumps(answer, ensure_ascii=False).encode(errors="replace")
            with open(channel, "wb", closefd=False) as stream:
                stream.write(len(data).to_bytes(8) + data)
            request = await asyncio.to_thread(sys.modules["__main__"].receive, channel)
            answer = await (call(client, **request) if request["tool"] else listing(client))


async def listing(client: Client) -> dict[str, Any]:
    tools, cursor = dict[str, Any](), None
    for _ in range(MAX_TOOLS):
        page = await client.list_tools(cursor=cursor)
        tools |= {t.name: {"description": t.description or "", "schema": t.input_schema} for t in page.tools}
        if len(tools) > MAX_TOOLS:
            raise RuntimeError(f"It has more than {MAX_TOOLS} tools")
        if not (cursor := page.next_cursor):
            break
    return tools


async def call(client: Client, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
    try:
        result = await client.call_tool(tool, arguments)
    except MCPError as error:
        if error.code == CONNECTION_CLOSED:
            raise
        return {"ok": False, "text": str(error)}
    parts = (
        getattr(getattr(part, "resource", part), "text", f"[{part.type} left out]") for part in result.content
    )
    text = "\n".join(parts) or json.dumps(result.structured_content or "Done.")
    return {"ok": not result.is_error, "text": text[:MAX_TEXT] + "\n[Cut here.]" * (len(text) > MAX_TEXT)}
