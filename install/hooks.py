"""What hatchling needs to pack Nova from a checkout that is also somebody's home."""

import hashlib
import json
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface
from hatchling.metadata.plugin.interface import MetadataHookInterface


class Dependencies(MetadataHookInterface):
    def update(self, metadata: dict[str, Any]) -> None:
        metadata["dependencies"] = Path(self.root, "requirements.txt").read_text().split()


class ShippedTools(BuildHookInterface):  # type: ignore[type-arg]  # its parameters vary by version
    """Packs the bundled tools as shipped, and no other tool."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        self._copies = tempfile.TemporaryDirectory()
        for name, sha256 in json.loads(Path(self.root, "core/shipped.json").read_bytes())["files"].items():
            copy = Path(self._copies.name, Path(name).name)
            copy.write_bytes(self._as_shipped(name, sha256))
            build_data["force_include"][str(copy)] = name

    def _as_shipped(self, name: str, sha256: str) -> bytes:
        path = Path(self.root, name)
        data = path.read_bytes() if path.exists() else b""
        if hashlib.sha256(data).hexdigest() != sha256 and Path(self.root, ".git").exists():
            data = subprocess.run(["git", "show", f"HEAD:{name}"], cwd=self.root, capture_output=True).stdout
        if hashlib.sha256(data).hexdigest() != sha256:
            raise ValueError(f"{name} is not the bundled version. Build from a fresh clone.")
        return data
