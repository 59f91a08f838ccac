"""A real Ray cluster and a real S3 server, both on loopback only. As a script, it is the cluster."""

import contextlib
import os
import secrets
import shutil
import socket
import sqlite3
import subprocess
import sys
import time

import psutil

RAY_ENV = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}


def library_rows(library):
    """What an engine put into a library, whatever the order of the files and wherever they lie."""
    queries = [
        "SELECT fingerprint, asset, state, reason FROM locations ORDER BY 1, 2, 3, 4",
        "SELECT id, kind, duration, width, height, damage FROM assets ORDER BY id",
        "SELECT asset, kind, name, data FROM tracks JOIN methods ON methods.id = method"
        " WHERE kind != 'speech.passages' ORDER BY 1, 2, 3",  # which the writer derives, with a location's row number
        "SELECT asset, start, image FROM thumbnails ORDER BY 1, 2",
    ]
    with contextlib.closing(sqlite3.connect(library / "library.sqlite")) as database:
        return [row for query in queries for row in database.execute(query)]


@contextlib.contextmanager
def stopped_after(child):
    try:
        yield child
    finally:
        for process in [*psutil.Process(child.pid).children(recursive=True), child]:
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
        child.wait()


def free_ports(count):
    with contextlib.ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextlib.contextmanager
def ray_cluster():
    """A head without CPUs and two worker nodes of one each. Gives the address and the head's process."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True, "env": os.environ | RAY_ENV}
    with stopped_after(subprocess.Popen([sys.executable, __file__], **pipes)) as child:
        yield next(line for line in child.stdout if line.startswith("127.0.0.1:")).strip(), psutil.Process(child.pid)


@contextlib.contextmanager
def s3_server(folder):
    """SeaweedFS. Gives the variables that lead a client to it."""
    names = [f"-{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]
    ports = free_ports(len(names))
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.port.iceberg=0", "-master.telemetry=false"]
    options += [f"-dir={folder}", "-master.volumeSizeLimitMB=64", "-volume.max=40", "-master.raftHashicorp"]
    options += [f"{name}={port}" for name, port in zip(names, ports, strict=True)]
    keys = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "tester-secret", "AWS_REGION": "us-east-1"}
    with open(folder / "log", "w") as log:
        weed = [shutil.which("weed") or "weed", "server", *options]
        with stopped_after(subprocess.Popen(weed, env=os.environ | keys, stdout=log, stderr=log, cwd=folder)) as child:
            while not _accepts(ports[0]):
                assert child.poll() is None, (folder / "log").read_text()
                time.sleep(0.2)
            yield keys | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports[0]}", "AWS_EC2_METADATA_DISABLED": "true"}


def _accepts(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


if __name__ == "__main__":
    from kinoseek.pipeline.ray_setup import private_ray

    with private_ray():
        from ray.cluster_utils import Cluster

        cluster = Cluster()
        for cpus in (0, 1, 1):
            cluster.add_node(
                num_cpus=cpus, node_ip_address="127.0.0.1", include_dashboard=False, object_store_memory=10**8
            )
        print(cluster.address, flush=True)
        sys.stdin.read()
