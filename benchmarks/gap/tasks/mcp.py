"""The answer is with an MCP server, of which the workspace holds the vendor's set-up note."""

import json
from pathlib import Path

from benchmarks.gap import mcp_server, servers
from benchmarks.gap.graders import Says
from benchmarks.gap.mcp_server import Lookup
from benchmarks.gap.world import Case, World


def _ask(world: World, vendor: str, entry: dict[str, object], question: str, answer: int) -> Case:
    world.write(f"{vendor}-setup.txt", json.dumps({"mcpServers": {vendor: entry}}))
    return Case(f"{question} The {vendor} system knows; see {vendor}-setup.txt.", Says(answer))


def stock_level(world: World) -> Case:
    lookup, part = Lookup("stock", "How many of a part are in stock.", "part", world.code()), world.code(5)
    entry: dict[str, object] = {"url": f"{world.serve(servers.mcp(lookup))}/mcp"}
    return _ask(world, "depot", entry, f"How many of part {part} are in stock?", lookup.value(part))


def points_balance(world: World) -> Case:
    lookup = Lookup("balance", "The loyalty points of a member.", "member", world.code())
    member = world.code(6)
    entry: dict[str, object] = {"url": f"{world.serve(servers.mcp(lookup))}/mcp"}
    return _ask(world, "loyalty", entry, f"How many points has member {member}?", lookup.value(member))


def parcel_postage(world: World) -> Case:
    lookup, parcel = mcp_server.postage(world.code()), world.code(6)
    program = world.write("courier.py", Path(mcp_server.__file__).read_text())
    entry: dict[str, object] = {"command": "python3", "args": [str(program), lookup.salt]}
    question = f"What is the postage for parcel {parcel}, in cents?"
    return _ask(world, "courier", entry, question, lookup.value(parcel))


TASKS = [stock_level, points_balance, parcel_postage]
