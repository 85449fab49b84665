"""Watches the file operations of a commit, and makes a chosen one fail."""

import errno
import io
import os
from pathlib import Path

from asknown._storage import local_folder


class Died(BaseException):
    """After this no operation succeeds, as though the process were gone."""


class Disk:
    def __init__(self, patch, fail=lambda place, verb, path: None):
        self.operations, self._fail, self._paths, self._dead = [], fail, {}, False
        disk = self

        class File(io.FileIO):
            def __init__(self, path, mode):
                disk._note("create", path)
                super().__init__(path, mode)
                disk._paths[self.fileno()] = path

            def write(self, content):
                disk._note("write", self.name)
                return super().write(content)

        class System:
            def __getattr__(self, name):
                return getattr(os, name)

            def open(self, path, flags, *mode):
                disk._note("mark" if flags & os.O_CREAT else "open", path)
                descriptor = os.open(path, flags, *mode)
                disk._paths[descriptor] = path
                return descriptor

            def fsync(self, descriptor):
                disk._note("fsync", disk._paths[descriptor])

            def link(self, draft, path):
                disk._note("link", path)
                os.link(draft, path)

            def unlink(self, path):
                disk._note("unlink", path)
                os.unlink(path)

            def makedirs(self, path, **options):
                disk._note("mkdir", path)
                os.makedirs(path, **options)

        patch.setattr(local_folder, "os", System())
        patch.setattr(
            local_folder, "open", lambda path, mode: io.BufferedWriter(File(path, mode)), raising=False
        )

    def _note(self, verb, path):
        fault = Died() if self._dead else self._fail(len(self.operations), verb, Path(path))
        if fault is not None:
            self._dead = isinstance(fault, Died)
            self.operations.append((f"failed {verb}", Path(path)))
            raise fault
        self.operations.append((verb, Path(path)))


def full():
    return OSError(errno.ENOSPC, "No space left on device")
