"""Loads what a chat uses, so that Python compiles it during set-up and not at the first message."""

import dotenv.parser  # noqa: F401
import yaml  # noqa: F401

from models import gemini, openai_compat, transport  # noqa: F401
from terminal import batch, blocks, cli, commands, paint, repl  # noqa: F401

transport.client("https://localhost").close()
paint.Painter().block(blocks.Block("pass", language="python"), "")
