"""An HTTP client on one kept-alive connection, for smartviews and for anvil."""

import json
from http.client import HTTPConnection
from pathlib import Path
from typing import Any
from urllib.parse import quote

import pyarrow as pa

TEMPLATES = Path(__file__).resolve().parent.parent / "templates"
ARROW = {"Accept": "application/vnd.apache.arrow.stream"}
JSON = {"Content-Type": "application/json"}


class Client:
    def __init__(self, port: int) -> None:
        self.port = port
        self.connection = HTTPConnection("127.0.0.1", port)

    def request(self, method: str, path: str, headers: dict[str, str], body: Any = None) -> bytes:
        self.connection.request(method, path, body, headers)
        response = self.connection.getresponse()
        reply = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path}: {reply.decode()}")
        return reply

    def get(self, path: str) -> bytes:
        return self.request("GET", path, {})

    def deploy(self, template: str) -> Any:
        body = (TEMPLATES / f"{template}.json").read_bytes()
        return json.loads(self.request("POST", "/api/tables", JSON, body))

    def load(self, table: str, csv: bytes) -> Any:
        path = f"/api/tables/{table}/facts"
        return json.loads(self.request("POST", path, {"Content-Type": "text/csv"}, csv))

    def view(self, table: str, name: str) -> bytes:
        """The answer as an Arrow stream."""
        return self.request("GET", f"/api/tables/{table}/views/{quote(name)}", ARROW)

    def sql(self, statement: str, params: list[Any] | None = None) -> bytes:
        """The answer as an Arrow stream."""
        body = {"sql": statement} | ({"params": params} if params else {})
        return self.request("POST", "/api/sql", JSON | ARROW, json.dumps(body).encode())

    def drop_cache(self) -> None:
        self.request("DELETE", "/api/cache", {})

    def rpc(self, method: str, *params: Any) -> Any:
        return self.send_rpc(rpc_body(method, *params))

    def send_rpc(self, body: bytes) -> Any:
        reply = json.loads(self.request("POST", "/", JSON, body))
        if "error" in reply:
            raise RuntimeError(reply["error"])
        return reply["result"]


def rpc_body(method: str, *params: Any) -> bytes:
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": method, "params": params}).encode()


def arrow_table(stream: bytes) -> pa.Table:
    return pa.ipc.open_stream(stream).read_all()
