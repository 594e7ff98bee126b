"""Start, watch and stop server processes. Processes are only ever signalled by pid."""

import ctypes
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path

from . import LOOPBACK, LabError
from .binaries import program

_PR_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        sockets = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        return [s.getsockname()[1] for s in sockets]


def _stat(pid: int) -> list[str]:
    """The fields of /proc/PID/stat that follow the command name; empty if there is no such pid."""
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    except OSError:
        return []


def start_time(pid: int) -> str | None:
    """Tells a live process from a later one with the same pid. None once it has exited."""
    fields = _stat(pid)
    return fields[19] if fields and fields[0] != "Z" else None


def kill(pid: int, started: str) -> None:
    """Stop a detached server, unless its pid now belongs to another process."""
    if start_time(pid) == started:
        os.kill(pid, signal.SIGKILL)
    while start_time(pid) == started:
        time.sleep(0.02)


class Server:
    """One child process. Unless detached, the kernel kills it if this process dies first."""

    def __init__(
        self, name: str, args: list[str], log_dir: Path, detach: bool, measured: bool
    ) -> None:
        self.name = name
        self.args = args
        self.log = log_dir / f"{name}.log"
        environment = {"HOME": str(log_dir)}  # no proxy, ETCD_* or KUBECONFIG from the caller
        if not measured:  # spend memory to collect garbage less often
            environment |= {"GOGC": "400", "GOMEMLIMIT": "4GiB"}
        with open(self.log, "wb") as log:
            self._child = subprocess.Popen(
                [program(name), *args],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                env=environment,
                start_new_session=True,
                preexec_fn=None if detach else lambda: _prctl(_PR_SET_PDEATHSIG, signal.SIGKILL),
            )
        self.pid = self._child.pid

    def check_alive(self) -> None:
        if self._child.poll() is not None:
            raise LabError(f"{self.name} exited:\n{self._log_tail()}")

    def wait_for(self, condition: Callable[[], object], what: str, timeout: float = 300) -> None:
        deadline = time.monotonic() + timeout
        while not condition():
            self.check_alive()
            if time.monotonic() > deadline:
                raise LabError(f"timed out waiting for {what}:\n{self._log_tail()}")
            time.sleep(0.05)

    def cpu_seconds(self) -> float:
        fields = _stat(self.pid)
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def peak_rss_bytes(self) -> int:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024

    def stop(self) -> None:
        """All state is disposable, so there is nothing to gain from a graceful shutdown."""
        self._child.kill()
        self._child.wait()

    def _log_tail(self) -> str:
        return "\n".join(self.log.read_text(errors="replace").splitlines()[-12:])
