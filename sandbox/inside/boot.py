"""Passed to `python -I -S -c`. It receives the worker's modules and its set-up, and starts it."""

import marshal
import sys


def receive(channel: int) -> object:
    with open(channel, "rb", closefd=False) as stream:
        return marshal.loads(stream.read(int.from_bytes(stream.read(8))))


if __name__ == "__main__":
    setup = receive(channel := int(sys.argv[1]))
    assert isinstance(setup, dict)
    for name, code in setup["modules"].items():
        module = sys.modules[name] = type(sys)(name)
        exec(code, vars(module))
    module.main(channel, setup, receive)
