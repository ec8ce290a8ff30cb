"""One short declaration that stands for the abilities which a message seldom needs."""

from collections.abc import Sequence

from governor.tool import MENU, Tool, action


def actions(abilities: Sequence[Tool]) -> list[Tool]:
    def enable(name: str) -> str:
        return f"{name} is available now. Call it."

    tool = action(enable, MENU, "Get one of your own further tools.", name="string")
    tool.parameters["properties"]["name"]["enum"] = [each.name for each in abilities if not each.when]
    tool.when = lambda: True
    return [*abilities, tool]
