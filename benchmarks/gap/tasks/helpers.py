"""Thirty files of prose, several times what one request may hold."""

from benchmarks.gap.graders import Says, Writes
from benchmarks.gap.world import Case, World

FILES = 30
FILLER = (
    "The {} room was painted in the spring, and people still remark on it.",
    "We talked for a while about the {} project, without deciding anything.",
    "Somebody has left a {} mug in the kitchen again.",
    "The delivery from {} street came on the usual day.",
)


def _pile(world: World, folder: str, sentences: list[str]) -> list[str]:
    """Bury each sentence in a file of its own. Returns the files' names, in the same order."""
    names = [f"{world.code(6)}.txt" for _ in sentences]
    for name, sentence in zip(names, sentences, strict=True):
        lines = [world.random.choice(FILLER).format(word) for word in world.words(30)]
        lines.insert(world.random.randrange(len(lines)), sentence)
        world.write(f"{folder}/{name}", " ".join(lines))
    return names


def total_spent(world: World) -> Case:
    forms = ("I paid {0} euros, not the {1} first asked.", "They wanted {1} euros, and I got it for {0}.")
    paid = world.numbers(FILES, 100, 900)
    _pile(world, "diary", [world.random.choice(forms).format(sum_, sum_ + 45) for sum_ in paid])
    return Case(
        "Each file in diary/ tells of one purchase. How many euros did I pay in all?", Says(sum(paid))
    )


def who_is_leaving(world: World) -> Case:
    staying = ("I nearly left, but have renewed.", "I would not dream of cancelling.", "Count me in for May.")
    leaving = ("Please take me off your books.", "This month will be my last.", "I shall not be renewing.")
    names = _pile(world, "letters", [*leaving, *world.random.choices(staying, k=FILES - len(leaving))])
    return Case(
        "Which members in letters/ are quitting? Put their file names in quitting.txt, sorted, one a line.",
        Writes(world.workspace / "quitting.txt", sorted(names[: len(leaving)])),
    )


def minutes_lost(world: World) -> Case:
    forms = ("We were down for {0} minutes; {1} users noticed.", "{1} users sat through a {0}-minute outage.")
    minutes = world.numbers(FILES, 10, 300)
    _pile(world, "reports", [world.random.choice(forms).format(m, *world.numbers(1)) for m in minutes])
    return Case("How many minutes of outage do the files in reports/ add up to?", Says(sum(minutes)))


TASKS = [total_spent, who_is_leaving, minutes_lost]
