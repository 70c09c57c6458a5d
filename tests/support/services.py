"""Real services on loopback, for as long as a test or a benchmark needs them."""

import os
import socket
import subprocess
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from shutil import chown, which
from types import SimpleNamespace

from tests.support.embeddings import eventually
from tests.support.processes import needs


def _free_ports(count):
    with ExitStack() as stack:
        return [stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for _ in range(count)]


@contextmanager
def s3_server(folder):
    """SeaweedFS. It gives the settings for Afterchat, and a client."""
    import boto3
    from botocore.config import Config
    from botocore.exceptions import BotoCoreError, ClientError

    program = needs(which("weed"), "SeaweedFS's `weed` on the PATH")
    keys = {"accessKey": "tests", "secretKey": os.urandom(16).hex()}
    folder.mkdir(exist_ok=True)
    names = [f"{part}.port{grpc}" for part in ("s3", "master", "volume", "filer") for grpc in ("", ".grpc")]
    ports = dict(zip(names, _free_ports(len(names)), strict=True))
    command = [
        *(program, "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1"),
        *("-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.volumeSizeLimitMB=2000", "-volume.max=30"),
        *("-s3.port.iceberg=0", "-master.peers=none", *(f"-{name}={port}" for name, port in ports.items())),
    ]
    settings = {
        "AFTERCHAT_BUCKET": "s3://afterchat/team",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_ACCESS_KEY_ID": keys["accessKey"],
        "AWS_SECRET_ACCESS_KEY": keys["secretKey"],
        "AWS_EC2_METADATA_DISABLED": "true",
        "NO_PROXY": "127.0.0.1",
    }
    client = boto3.Session(*keys.values()).client(
        "s3", endpoint_url=settings["AWS_ENDPOINT_URL"], config=Config(retries={"max_attempts": 0}, proxies={})
    )

    def has_started():
        with suppress(BotoCoreError, ClientError):
            return client.list_buckets()

    with (
        (folder / "log").open("w") as log,
        subprocess.Popen(command, stdout=log, stderr=log, cwd=folder, env=settings) as server,
    ):
        try:
            eventually(has_started)
            server.settings, server.client = settings, client
            yield server
        finally:
            server.kill()
            client.close()


@contextmanager
def postgres_server(folder, **settings):
    """One that may be killed. `restart` stops it with no checkpoint, as a crash does."""
    programs, [port] = (
        Path(needs(which("pg_ctl"), "PostgreSQL's `pg_ctl` on the PATH")).resolve().parent,
        _free_ports(1),
    )
    user = "postgres" if os.geteuid() == 0 else None
    options = " ".join(f"-c {name}={value}" for name, value in {"listen_addresses": "127.0.0.1", **settings}.items())

    def run(program, *arguments):
        command = [programs / program, "-D", folder, *arguments]
        subprocess.run(command, user=user, cwd="/", check=True, stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)

    def start():
        run("pg_ctl", "-l", folder / "log", "-w", "-t", "600", "-o", f"{options} -p {port} -k {folder}", "start")

    def restart(down_s):
        run("pg_ctl", "-m", "immediate", "stop"), time.sleep(down_s), start()

    if not folder.exists():
        folder.mkdir(parents=True)
        if user:
            chown(folder, user)
        run("initdb", "--auth", "trust", "--username", "postgres", "--encoding", "UTF8", "--locale", "C.UTF-8")
    start()
    try:
        yield SimpleNamespace(url=f"postgresql://postgres@127.0.0.1:{port}/postgres", restart=restart)
    finally:
        run("pg_ctl", "-m", "fast", "-t", "600", "stop")
