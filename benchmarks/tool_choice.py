"""How often the right tool is in the request, when there are hundreds.

    python -m benchmarks.tool_choice FILE

FILE has a `request` and the `tool` that serves it on each line, from the Berkeley Function Calling
Leaderboard (github.com/ShishirPatil/gorilla; Apache 2.0). Each tool is written out as a tool file.
"""

import keyword
import re
import statistics
import sys
from pathlib import Path
from typing import Any

from benchmarks.harness import Agreeable, fresh_home, rows
from conversation.transcript import Conversation
from models.types import Message
from wiring import Nova

TYPES = {"integer": "int", "float": "float", "boolean": "bool", "array": "list", "dict": "dict"}


def identifier(name: str) -> str:
    return re.sub(r"\W", "_", name) + "_" * keyword.iskeyword(name)


def source(tool: Any) -> str:
    properties, required = tool["parameters"]["properties"], tool["parameters"].get("required", [])
    signature = ", ".join(
        f"{identifier(name)}: {TYPES.get(each['type'], 'str')}" + " = None" * (name not in required)
        for name, each in properties.items()
    )
    meanings = "\n".join(f"{identifier(name)}: {each['description']}" for name, each in properties.items())
    return f"DESCRIPTION = {tool['description']!r}\ndef run(*, {signature}):\n    {meanings!r}\n"


def main() -> None:
    cases, found, offered = rows(Path(sys.argv[1])), [], []
    with fresh_home() as home:
        for case in cases:
            (home / "tools" / f"{identifier(case['tool']['name'])}.py").write_text(source(case["tool"]))
        nova = Nova(Agreeable())
        nova.registry.refresh()
        for case in cases:
            conversation = Conversation(kept=False)
            conversation.add(Message("user", case["request"]))
            tools = nova.registry.offer(case["request"], conversation, [], nova.models.input_limit())
            names = [tool.name for tool in nova.prompt(conversation, 0, tools).request.tools]
            found.append(identifier(case["tool"]["name"]) in names)
            offered.append(len(names))
        print(f"right tool in the request: {statistics.mean(found):.1%} of {len(cases)}", end="; ")
        print(f"{statistics.mean(offered):.1f} offered on average, of {len(nova.registry.tools)}")


if __name__ == "__main__":
    main()
