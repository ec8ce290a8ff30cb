"""Nova's own words to the models, one template file each."""

from functools import cache
from pathlib import Path
from string import Template


def template(name: str, /, **values: object) -> str:
    return _read(name).substitute(values)


@cache
def _read(name: str) -> Template:
    return Template(Path(__file__).with_name(f"{name}.md").read_text().strip())
