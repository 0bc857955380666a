"""A real Dask scheduler and worker processes, all on loopback and in a folder of their own."""

import os
import subprocess
import sys
from contextlib import suppress

# The workers are forked from one process that has done the imports, which take most of a worker's start.
_PROGRAM = """
import asyncio, logging, os, signal, sys
import dask
from distributed import Scheduler, Worker

logging.disable()
dask.config.set({"distributed.worker.profile.enabled": False})
LOOPBACK = {"host": "127.0.0.1", "dashboard": False, "dashboard_address": "127.0.0.1:0"}

async def serve(address):
    node = Worker(address, nthreads=1, **LOOPBACK) if address else Scheduler(port=0, **LOOPBACK)
    async with node:
        print(os.getpid(), node.address, flush=True)
        await node.finished()

for line in sys.stdin:
    if address := line.strip():
        import evaltrail.engine.runner.cluster.remote_worker, evaltrail.engine.calls.models.client
    if not os.fork():
        asyncio.run(serve(address))
        os._exit(0)
os.killpg(0, signal.SIGKILL)
"""


class Cluster:
    def __init__(self, folder, **variables):
        self.temporary = folder / "tmp"
        self.temporary.mkdir()
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("OPENAI_")}
        self._parent = subprocess.Popen(
            [sys.executable, "-c", _PROGRAM],
            cwd=folder,
            env=inherited | variables | {"TMPDIR": str(self.temporary)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.scheduler, self.address = self._start("")
        self.workers = {}
        """Each worker's address, by its process id."""

    def _start(self, address):
        print(address, file=self._parent.stdin, flush=True)
        pid, own = self._parent.stdout.readline().split()
        return int(pid), own

    def fill(self, count=2):
        """Start workers until there are `count` of them."""
        while len(self.workers) < count:
            self.workers.update([self._start(self.address)])

    def kill(self, pid):
        del self.workers[pid]
        with suppress(ProcessLookupError):
            os.kill(pid, 9)

    def copies(self):
        """Return the temporary folders into which workers have unpacked a project."""
        return list(self.temporary.glob("evaltrail-*"))

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._parent.communicate()
