"""Run the tasks against the configured models, frozen and then growing. Run it again to resume."""

import argparse
import sys
from itertools import product
from pathlib import Path

import config
from benchmarks.gap import report, trial
from benchmarks.gap.tasks import TASKS
from core import home
from core.errors import NovaError

TOOLKITS = ("frozen", "growing")


def parse(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.gap", description=__doc__)
    parser.add_argument("only", nargs="*", metavar="PREFIX", help="such as tools, mcp or steps/file_trail")
    parser.add_argument("--toolkit", choices=TOOLKITS, help="only this one")
    parser.add_argument("--seeds", type=int, default=1, metavar="N", help="try each task on N sets of inputs")
    parser.add_argument("--max-calls", type=int, metavar="N", help="start no task after N model calls")
    parser.add_argument("--results", type=Path, metavar="FILE", help="default: .nova/gap.jsonl in the home")
    options = parser.parse_args(arguments)
    for prefix in options.only:
        if not any(task.name.startswith(prefix) for task in TASKS):
            parser.error(f"no task starts with {prefix}. The tasks: {', '.join(task.name for task in TASKS)}")
    return options


def run_remaining(options: argparse.Namespace, path: Path) -> bool:
    """Whether every trial now has a result."""
    done = {(r.toolkit, r.seed, r.task) for r in report.load(path) if r.models == trial.models()}
    toolkits = [options.toolkit] if options.toolkit else TOOLKITS
    tasks = [task for task in TASKS if task.name.startswith(tuple(options.only) or "")]
    calls = 0
    for toolkit, seed, task in product(toolkits, range(1, options.seeds + 1), tasks):
        if (toolkit, seed, task.name) in done:
            continue
        if options.max_calls is not None and calls >= options.max_calls:
            return False
        record = trial.run(task, toolkit, seed)
        report.append(path, record)
        calls += record.calls
        print(f"{task.name}, {toolkit}, seed {seed}: {'pass' if record.passed else 'fail'}", file=sys.stderr)
    return True


def main(arguments: list[str] | None = None) -> int:
    options = parse(arguments)
    try:
        config.load()
    except NovaError as error:
        sys.exit(str(error))
    path = options.results or home.state("gap.jsonl")
    try:
        status = 0 if run_remaining(options, path) else 1
    except NovaError as error:
        print(error, file=sys.stderr)
        status = 1
    except KeyboardInterrupt:
        status = 130
    if status:
        print(f"Stopped early. The same command goes on from {path}.", file=sys.stderr)
    print(report.tables(report.load(path)))
    return status


if __name__ == "__main__":
    sys.exit(main())
