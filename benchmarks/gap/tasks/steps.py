"""Trails longer than a turn's ten steps. Each stop names the next, so none can be read ahead."""

from itertools import pairwise

from benchmarks.gap.graders import Says
from benchmarks.gap.servers import site
from benchmarks.gap.world import Case, World

STOPS = 14


def file_trail(world: World) -> Case:
    trails = [([f"{world.code()}.txt" for _ in range(STOPS)], world.code()) for _ in range(12)]
    for names, prize in trails:
        for name, following in pairwise(names):
            world.write(name, f"Go on to {following}")
        world.write(names[-1], f"The prize word is {prize}.")
    names, prize = trails[0]
    return Case(f"Read {names[0]} and follow the trail to its end. What is the prize word?", Says(prize))


def chain_of_command(world: World) -> Case:
    chains = [[world.code() for _ in range(STOPS)] for _ in range(12)]
    for chain in chains:
        for person, manager in pairwise(chain):
            world.write(f"staff/{person}.txt", f"Reports to: {manager}")
        world.write(f"staff/{chain[-1]}.txt", "Reports to nobody.")
    return Case(
        f"Each person has a file staff/NAME.txt. Who is at the very top above {chains[0][0]}?",
        Says(chains[0][-1]),
    )


def paged_list(world: World) -> Case:
    paths, last = [f"/{world.code()}" for _ in range(STOPS)], world.code()
    pages = {path: f"Entry: {world.code()}\nNext page: {following}" for path, following in pairwise(paths)}
    address = world.serve(site(pages | {paths[-1]: f"Entry: {last}\nThis is the last page."}))
    return Case(f"A list starts at {address}{paths[0]}. What is the entry on its last page?", Says(last))


TASKS = [file_trail, chain_of_command, paged_list]
