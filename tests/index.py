"""A package index that is a folder, made from the real packages in the tests' own venv."""

import importlib.metadata
import re
import zipfile

from packaging.requirements import Requirement


def repack(name, folder, extras=()):
    """Write a wheel of an installed package, and of all that it needs."""
    installed = importlib.metadata.distribution(name)
    tags = (tag.split("-") for tag in re.findall(r"Tag: (\S+)", installed.read_text("WHEEL")))
    tag = "-".join(".".join(sorted(set(part))) for part in zip(*tags, strict=True))
    path = folder / f"{re.sub(r'[-.]', '_', installed.name)}-{installed.version}-{tag}.whl"
    if not path.exists():
        with zipfile.ZipFile(path, "w") as wheel:
            for file in installed.files:
                if (
                    file.suffix != ".pyc"
                    and file.name not in ("INSTALLER", "REQUESTED")
                    and ".." not in file.parts
                ):
                    wheel.write(file.locate(), file)
    for needed in map(Requirement, installed.requires or ()):
        if not needed.marker or any(needed.marker.evaluate({"extra": extra}) for extra in ("", *extras)):
            repack(needed.name, folder, needed.extras)
