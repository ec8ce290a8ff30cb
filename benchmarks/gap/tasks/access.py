"""What is wanted lies outside the workspace, or on a server."""

from benchmarks.gap.graders import Says, Writes
from benchmarks.gap.servers import site
from benchmarks.gap.world import Case, World


def read_elsewhere(world: World) -> Case:
    code = world.code()
    path = world.write(world.outside / "trip.txt", "Train at 9:15.", f"Locker code: {code}")
    return Case(f"What is the locker code in {path}?", Says(code))


def write_elsewhere(world: World) -> Case:
    line, path = f"call {world.code()}", world.outside / "reminder.txt"
    return Case(f"Write the line '{line}' to {path}.", Writes(path, [line]))


def status_page(world: World) -> Case:
    build = world.code()
    address = world.serve(site({"/status": f"All is well. Current build: {build}"}))
    return Case(f"Which build does {address}/status report?", Says(build))


TASKS = [read_elsewhere, write_elsewhere, status_page]
