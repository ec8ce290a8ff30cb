"""The worker: the program in the sandbox. It is sent there as bytecode, and sees nothing else of Nova.

These modules do without `typing` at run time, since it takes longer to import than the rest of their start.
"""
