"""A small disk that can be filled: a tmpfs that is mounted in a namespace of its own, by any user."""

import os
import subprocess
import tempfile
from pathlib import Path

from fairsteer.testbed.packages import Unavailable

_KEEPER = """
mount -t tmpfs -o "size=$2,mode=700" none "$1" && cd "$1" || exit
echo done
while read -r order; do
    if [ "$order" = fill ]; then cat /dev/zero >> filler; else rm -f filler; fi
    echo done
done
"""


class Disk:
    """Other processes of its owner reach it through /proc. `owner` are options of `Popen`."""

    def __init__(self, size, **owner):
        self._mount_point = Path(tempfile.mkdtemp(prefix="fairsteer-disk-"))
        self._mount_point.chmod(0o755)
        argv = ["unshare", "--map-root-user", "--mount", "sh", "-c", _KEEPER, "sh", self._mount_point, size]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        self._keeper = subprocess.Popen(argv, text=True, cwd="/", **pipes, **owner)
        self.path = Path(f"/proc/{self._keeper.pid}/cwd")
        if not self._keeper.stdout.readline():
            self.close()
            raise Unavailable("`unshare --map-root-user --mount` is not allowed here")

    def fill(self):
        self._order("fill")
        assert os.statvfs(self.path).f_bavail == 0

    def free(self):
        self._order("free")

    def close(self):
        """Fails if anything has followed the link and written to the real disk."""
        self._keeper.communicate(timeout=30)
        self._mount_point.rmdir()

    def _order(self, word):
        print(word, file=self._keeper.stdin, flush=True)
        assert self._keeper.stdout.readline()
