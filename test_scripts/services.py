"""Starts anvil, Redis, MariaDB and the release binary, each on a loopback port of its own."""

import json
import os
import secrets
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import MySQLdb

from client import Client

ROOT = Path(__file__).resolve().parent.parent
BUILT = ROOT / os.environ.get("CARGO_TARGET_DIR", "target") / "release/smartviews"
BINARY = Path(os.environ.get("SMARTVIEWS_BINARY", BUILT)).resolve()
SQL_LOGIN = {"user": "smartviews", "password": secrets.token_hex(16), "database": "smartviews"}
# The first account of anvil's well-known test mnemonic.
TEST_KEY = "0xac0974bec39a17e36ba4a6b4d238ff944bacb478cbed5efcae784d7bf4f2ff80"
# A developer's own settings must not point a benchmark at real services.
ENVIRONMENT = {
    name: value
    for name, value in os.environ.items()
    if not name.startswith("SMARTVIEWS_") or name == "SMARTVIEWS_TOOLS"
}


@contextmanager
def running(command: list[Any], **options: Any) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen([str(part) for part in command], text=True, **options) as process:
        try:
            yield process
        finally:
            process.kill()


@contextmanager
def service(kind: str, *arguments: str) -> Iterator[int]:
    """Yields the port of an anvil, redis or mariadb."""
    with socket.create_server(("127.0.0.1", 0)) as unused:
        port: int = unused.getsockname()[1]
    environment = ENVIRONMENT | {"SMARTVIEWS_SQL_PASSWORD": SQL_LOGIN["password"]}
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        command = [ROOT / "scripts/service.sh", kind, folder, port, *arguments]
        with running(command, env=environment, stdout=log, stderr=log) as process:
            while not is_listening(port):
                if process.poll() is not None:
                    raise RuntimeError(f"{kind} did not start:\n{Path(log.name).read_text()}")
                time.sleep(0.05)
            yield port


def is_listening(port: int) -> bool:
    with socket.socket() as attempt:
        return attempt.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def server(settings: dict[str, Any], workplace: Path | None = None) -> Iterator[Client]:
    """`workplace` is its working directory, where the original routes look for files."""
    with TemporaryDirectory() as folder, Path(folder, "log").open("w") as log:
        config = Path(folder, "config.json")
        config.write_text(json.dumps(settings))
        command = [
            BINARY,
            "serve",
            "--listen",
            "127.0.0.1:0",
            "--config",
            config,
            "--data-dir",
            folder,
        ]
        environment = ENVIRONMENT | {"SMARTVIEWS_PRIVATE_KEY": TEST_KEY}
        output = {"stdout": subprocess.PIPE, "stderr": log}
        with running(command, cwd=workplace or folder, env=environment, **output) as process:
            ready = process.stdout.readline() if process.stdout else ""
            if not ready:
                raise RuntimeError(f"the server did not start: {Path(log.name).read_text()}")
            yield Client(int(ready.rsplit(":", 1)[1]))


def create_database(login: dict[str, Any], name: str) -> dict[str, Any]:
    """The same login, to a new database."""
    with MySQLdb.connect("127.0.0.1", **login) as connection:
        connection.cursor().execute(f"CREATE DATABASE {name}")
    return login | {"database": name}


def node_settings(port: int) -> dict[str, Any]:
    return {"blockchainIP": f"http://127.0.0.1:{port}"}


@contextmanager
def warehouse(on_services: bool) -> Iterator[Client]:
    """A server that is embedded, or on anvil, Redis and MariaDB."""
    with ExitStack() as stack:
        settings: dict[str, Any] = {}
        if on_services:
            node, redis, sql = (
                stack.enter_context(service(kind)) for kind in ("anvil", "redis", "mariadb")
            )
            settings = node_settings(node) | {"redisPort": redis, "sql": SQL_LOGIN | {"port": sql}}
        yield stack.enter_context(server(settings))
