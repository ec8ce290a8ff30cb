"""What one call may touch."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Grants:
    """All paths are real ones, with no link left in them."""

    # Where the tool looks -> what it finds there. They differ for a literal path that is a link.
    read: dict[Path, Path] = field(default_factory=dict)
    write: list[Path] = field(default_factory=list)
    # Left out of any granted folder that holds them.
    hidden: list[Path] = field(default_factory=list)
    hosts: set[tuple[str, int]] = field(default_factory=set)
    secrets: dict[str, str] = field(default_factory=dict)
    programs: bool = False
    packages: Path | None = None

    @property
    def empty(self) -> bool:
        return not (self.read or self.write or self.hosts or self.programs or self.packages)
