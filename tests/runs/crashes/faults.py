"""The faults that can be injected into a process, at one of its moments (see child_process.py)."""

import ctypes
import errno
import os
import shutil
import signal
import subprocess
import threading
from dataclasses import dataclass
from pathlib import Path

_NEW_USERS_AND_MOUNTS = 0x10000000 | 0x00020000
_DISK = "size=32m"


@dataclass
class Fault:
    moment: int | str
    """The moment's number, or a label, which means the first moment with that label."""
    injected = False

    def prepare(self, root):
        pass

    def on_moment(self, root, number, label, error):
        if self.moment in (number, label) and not self.injected:
            self.injected = True
            self.inject(root, error)

    def inject(self, root, error):
        pass

    def end(self, root):
        pass


@dataclass
class Kill(Fault):
    delay: float = 0.0
    """Seconds to wait, so that the kill falls inside the statement, the commit or the checkpoint."""

    def inject(self, root, error):
        if not self.delay:
            os.kill(os.getpid(), signal.SIGKILL)
        threading.Timer(self.delay, os.kill, (os.getpid(), signal.SIGKILL)).start()

    def end(self, root):
        if self.injected:
            signal.pause()


@dataclass
class Fail(Fault):
    lasting: bool = False
    """Every later step fails too."""

    def on_moment(self, root, number, label, error):
        if error and (number == self.moment or (self.lasting and number > self.moment)):
            raise error


@dataclass
class FullDisk(Fault):
    """The workspace lies on a small tmpfs that only this process sees, and another file fills the rest."""

    spare: int = 0
    """Bytes that stay free."""

    def prepare(self, root):
        user, group = os.getuid(), os.getgid()
        files = shutil.copytree(root, f"{root}-files")
        assert ctypes.CDLL(None).unshare(_NEW_USERS_AND_MOUNTS) == 0
        for name, text in {"setgroups": "deny", "uid_map": f"0 {user} 1", "gid_map": f"0 {group} 1"}.items():
            Path("/proc/self", name).write_text(text)
        subprocess.run(["mount", "-t", "tmpfs", "-o", _DISK, "small", root], check=True)
        shutil.copytree(files, root, dirs_exist_ok=True)
        self._filler = (root / "filler").open("wb", buffering=0)

    def inject(self, root, error):
        try:
            while True:
                self._filler.write(bytes(1 << 20))
        except OSError as full:
            assert full.errno == errno.ENOSPC
        self._filler.truncate(self._filler.tell() - self.spare)

    def end(self, root):
        assert self.injected
        self._filler.truncate(0)


def can_mount():
    trial = ["unshare", "--map-root-user", "--mount", "mount", "-t", "tmpfs", "small", "/tmp"]
    return (
        bool(shutil.which("unshare"))
        and not subprocess.run(trial, capture_output=True, check=False).returncode
    )
