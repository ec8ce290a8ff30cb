"""Where the sandbox's mounts would make ordinary Python fail or give a wrong answer, it is put right."""

from __future__ import annotations

import errno
import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def correct_disk_sizes() -> None:
    """The sandbox's root is a RAM disk; its size must not pass for the machine's."""
    statvfs, root = os.statvfs, os.stat("/").st_dev

    def real_statvfs(path: Any) -> os.statvfs_result:
        if os.stat(path).st_dev != root:
            return statvfs(path)
        if os.path.abspath(path) == "/":
            return statvfs("/usr")
        raise PermissionError(13, "Permission denied", path)

    os.statvfs = real_statvfs


def join_mounts() -> None:
    """Each granted folder is a mount of its own, and the kernel renames nothing from one to another."""

    def across(rename: Any) -> Any:
        def move(src: Any, dst: Any, **options: Any) -> None:
            try:
                rename(src, dst, **options)
            except OSError as error:
                if error.errno != errno.EXDEV or any(options.values()):
                    raise
                import shutil

                if os.path.isdir(src) and not os.path.islink(src):
                    shutil.copytree(src, dst, symlinks=True)
                    shutil.rmtree(src)
                else:
                    shutil.copyfile(src, dst, follow_symlinks=False)
                    shutil.copystat(src, dst, follow_symlinks=False)
                    os.unlink(src)

        return move

    os.rename, os.replace = across(os.rename), across(os.replace)
