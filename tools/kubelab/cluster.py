"""etcd and kube-apiserver (and, on request, the controllers) on free loopback ports."""

import base64
import json
import os
import secrets
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from . import LOOPBACK, LabError, process
from .api import Api
from .process import Server, free_ports

# These would rewrite or refuse objects that another cluster has already admitted, need a
# kubelet or a controller, or make the API server call out.
DISABLED_ADMISSION = (
    "ServiceAccount",
    "TaintNodesByCondition",
    "DefaultStorageClass",
    "ResourceQuota",
    "MutatingAdmissionWebhook",
    "ValidatingAdmissionWebhook",
)

# No node lifecycle controller, which would evict everything from nodes without a kubelet, and
# no garbage collector, which would delete every pod whose owner is not in the snapshot.
CONTROLLERS = (
    "daemonset-controller",
    "deployment-controller",
    "disruption-controller",
    "ephemeral-volume-controller",
    "job-controller",
    "namespace-controller",
    "persistentvolume-binder-controller",
    "persistentvolume-protection-controller",
    "persistentvolumeclaim-protection-controller",
    "replicaset-controller",
    "resourceclaim-controller",
    "serviceaccount-controller",
    "statefulset-controller",
)

_POLICY_FLAGS = (
    "--feature-gates=MutatingAdmissionPolicy=true",
    "--runtime-config=admissionregistration.k8s.io/v1beta1=true",
)

_APISERVER = "kube-apiserver"
_PORT_WAIT_SECONDS = 120
_STATE_FILE = "kube-lab.json"


class Cluster:
    """A control plane. With a `home` directory it can outlive this process; see `keep`."""

    def __init__(self, home: Path | None = None) -> None:
        self.data = Path(tempfile.mkdtemp(prefix="kube-lab-", dir=_memory_backed_dir()))
        self.home = home or self.data
        self.kubeconfig = self.home / "kubeconfig"
        self._detached = home is not None
        self._servers: list[Server] = []
        self._token = secrets.token_hex(16)
        self._certificate = self.data / "certs" / "apiserver.crt"
        self._port, self._etcd_port, self._etcd_peer_port = free_ports(3)
        self.api = Api(self._port, self._certificate, self._token)

    def start(
        self, priority_admission: bool = True, pod_security: bool = False, policies: bool = False
    ) -> None:
        optional = {"Priority": priority_admission, "PodSecurity": pod_security}
        etcd = self._start_etcd()
        apiserver = self._start_apiserver(
            tuple(name for name, on in optional.items() if not on),
            _POLICY_FLAGS if policies else (),
        )

        def ready() -> bool:
            etcd.check_alive()
            return self.api.is_ready()

        apiserver.wait_for(ready, "the API server")
        self._write_kubeconfig()

    def spawn(self, name: str, args: list[str], measured: bool = False) -> Server:
        server = Server(name, args, self.home, self._detached, measured)
        self._servers.append(server)
        return server

    def start_controllers(self) -> None:
        args = [
            f"--kubeconfig={self.kubeconfig}",
            f"--bind-address={LOOPBACK}",
            "--secure-port=0",
            "--leader-elect=false",
            f"--controllers={','.join(CONTROLLERS)}",
            f"--flex-volume-plugin-dir={self.data / 'flex'}",
            "--kube-api-qps=1000",
            "--kube-api-burst=1000",
        ]
        manager = self.spawn("kube-controller-manager", args)
        accounts = "/api/v1/serviceaccounts"
        manager.wait_for(lambda: self.api.get(accounts)["items"], "the controllers")

    def keep(self) -> None:
        """Leave the servers running, and note what `connect` and `shut_down` need."""
        state = {
            "port": self._port,
            "certificate": str(self._certificate),
            "token": self._token,
            "data": str(self.data),
            "processes": {s.name: [s.pid, process.start_time(s.pid)] for s in self._servers},
            "apiserver_args": next(s.args for s in self._servers if s.name == _APISERVER),
        }
        _write_private(self.home / _STATE_FILE, json.dumps(state))

    def stop(self) -> None:
        for server in reversed(self._servers):
            server.stop()
        shutil.rmtree(self.data, ignore_errors=True)

    def _start_etcd(self) -> Server:
        client = f"http://{LOOPBACK}:{self._etcd_port}"
        peer = f"http://{LOOPBACK}:{self._etcd_peer_port}"
        args = [
            "--name=lab",
            f"--data-dir={self.data / 'etcd'}",
            f"--listen-client-urls={client}",
            f"--advertise-client-urls={client}",
            f"--listen-peer-urls={peer}",
            f"--initial-advertise-peer-urls={peer}",
            f"--initial-cluster=lab={peer}",
            "--heartbeat-interval=20",
            "--election-timeout=100",
            "--unsafe-no-fsync",
            f"--quota-backend-bytes={8 << 30}",
            "--logger=zap",
            "--log-level=error",
        ]
        return self.spawn("etcd", args)

    def _start_apiserver(self, also_disabled: tuple[str, ...], flags: tuple[str, ...]) -> Server:
        tokens, key = self.data / "tokens.csv", self.data / "service-account.key"
        _write_private(tokens, f"{self._token},admin,admin,system:masters\n")
        _write_private(key, _new_signing_key())
        args = [
            f"--etcd-servers=http://{LOOPBACK}:{self._etcd_port}",
            f"--bind-address={LOOPBACK}",
            f"--advertise-address={LOOPBACK}",
            f"--external-hostname={LOOPBACK}",
            f"--secure-port={self._port}",
            f"--cert-dir={self._certificate.parent}",
            "--endpoint-reconciler-type=none",
            "--service-cluster-ip-range=127.1.0.0/16",
            "--kubelet-preferred-address-types=InternalIP",
            "--authorization-mode=RBAC",
            "--anonymous-auth=false",
            f"--token-auth-file={tokens}",
            f"--service-account-issuer=https://{LOOPBACK}:{self._port}",
            f"--service-account-key-file={key}",
            f"--service-account-signing-key-file={key}",
            f"--disable-admission-plugins={','.join(DISABLED_ADMISSION + also_disabled)}",
            "--allow-privileged=true",
            "--enable-priority-and-fairness=false",
            "--max-requests-inflight=0",
            "--max-mutating-requests-inflight=0",
            "--profiling=false",
            *flags,
        ]
        return self.spawn(_APISERVER, args)

    def _write_kubeconfig(self) -> None:
        endpoint = {
            "server": f"https://{LOOPBACK}:{self._port}",
            "certificate-authority-data": base64.b64encode(self._certificate.read_bytes()).decode(),
        }
        config = {
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": "kube-lab",
            "clusters": [{"name": "kube-lab", "cluster": endpoint}],
            "users": [{"name": "admin", "user": {"token": self._token}}],
            "contexts": [{"name": "kube-lab", "context": {"cluster": "kube-lab", "user": "admin"}}],
        }
        _write_private(self.kubeconfig, json.dumps(config, indent=2))


@contextmanager
def temporary_cluster(priority_admission: bool = True) -> Iterator[Cluster]:
    cluster = Cluster()
    try:
        cluster.start(priority_admission)
        yield cluster
    finally:
        cluster.stop()


def is_up(home: Path) -> bool:
    return (home / _STATE_FILE).exists()


def connect(home: Path) -> Api:
    if not is_up(home):
        raise LabError(f"no control plane is up in {home}")
    state = json.loads((home / _STATE_FILE).read_text())
    return Api(state["port"], Path(state["certificate"]), state["token"])


def restart_apiserver(home: Path) -> None:
    """Kill the API server, and start it again on the same port and data."""
    api = connect(home)
    state = json.loads((home / _STATE_FILE).read_text())
    pid, started = state["processes"][_APISERVER]
    if started is not None:
        process.kill(pid, started)
    # The port stays taken until the old server's last thread is gone, and a client that is
    # reconnecting can hold it for a moment too.
    deadline = time.monotonic() + _PORT_WAIT_SECONDS
    while True:
        server = Server(_APISERVER, state["apiserver_args"], home, detach=True, measured=False)
        state["processes"][_APISERVER] = [server.pid, process.start_time(server.pid)]
        _write_private(home / _STATE_FILE, json.dumps(state))
        try:
            server.wait_for(api.is_ready, "the API server")
            return
        except LabError as error:
            if "address already in use" not in str(error) or time.monotonic() > deadline:
                raise
            time.sleep(0.2)


def shut_down(home: Path) -> None:
    if not is_up(home):
        return
    state = json.loads((home / _STATE_FILE).read_text())
    for pid, started in reversed(state["processes"].values()):
        if started is not None:
            process.kill(pid, started)
    shutil.rmtree(state["data"], ignore_errors=True)
    (home / "kubeconfig").unlink(missing_ok=True)
    (home / _STATE_FILE).unlink()


def _memory_backed_dir() -> str | None:
    """/dev/shm if it has room for etcd (containers often give it only 64 MiB)."""
    usable = os.access("/dev/shm", os.W_OK) and shutil.disk_usage("/dev/shm").free > 2 << 30
    return "/dev/shm" if usable else None


def _write_private(path: Path, text: str) -> None:
    path.touch(mode=0o600)
    path.write_text(text)


def _new_signing_key() -> str:
    """A P-256 private key: a random scalar below the group order, in SEC 1 framing."""
    scalar = b"\x7f" + secrets.token_bytes(31)
    der = bytes.fromhex("30310201010420") + scalar + bytes.fromhex("a00a06082a8648ce3d030107")
    body = base64.encodebytes(der).decode()
    return f"-----BEGIN EC PRIVATE KEY-----\n{body}-----END EC PRIVATE KEY-----\n"
