"""Where tools run: bubblewrap, the worker inside it, and the network proxy."""
