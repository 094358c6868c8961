"""smartviews and its peers behind one interface, each in its best ordinary set-up."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import Any, Protocol

import chdb.session
import duckdb
import MySQLdb
import pyarrow as pa
import pyarrow.ipc

import services
from client import Client, arrow_table
from queries import rows
from workload import as_csv


class Engine(Protocol):
    def add(self, facts: pa.Table) -> None: ...

    def count_by(self, dimensions: str) -> Any:
        """Counts the facts in each group. This is what is timed."""


def rows_of(answer: Any) -> list[tuple[Any, ...]]:
    """Any engine's answer in one form."""
    answer = arrow_table(answer) if isinstance(answer, bytes) else answer
    return sorted(rows(answer) if isinstance(answer, pa.Table) else answer)


def count_sql(dimensions: str) -> str:
    names = ", ".join(dimensions)
    return f"SELECT {names}, count(*) FROM facts GROUP BY {names}"


class Smartviews:
    def __init__(self, client: Client) -> None:
        self.client = client
        client.deploy("ABCDE")

    def add(self, facts: pa.Table) -> None:
        self.client.load("ABCDE", as_csv(facts))

    def count_by(self, dimensions: str) -> Any:
        return self.client.view("ABCDE", f"{dimensions}(COUNT)")


class DuckDB:
    """In memory and in process."""

    def __init__(self) -> None:
        self.connection = duckdb.connect()
        self.connection.execute("CREATE TABLE facts (pk INT, A INT, B INT, C INT, D DOUBLE, E INT)")

    def add(self, facts: pa.Table) -> None:
        self.connection.from_arrow(facts).insert_into("facts")

    def count_by(self, dimensions: str) -> Any:
        return self.connection.sql(count_sql(dimensions)).to_arrow_table()


class ClickHouse:
    """In process, with a projection that holds the count by A."""

    def __init__(self, session: Any) -> None:
        self.session = session
        session.query(
            "CREATE TABLE facts (pk Int32, A Int32, B Int32, C Int32, D Float64, E Int32,"
            " PROJECTION by_a (SELECT A, count() GROUP BY A)) ENGINE = MergeTree ORDER BY pk"
        )

    def add(self, facts: pa.Table) -> None:
        with NamedTemporaryFile() as file:
            with pyarrow.ipc.new_file(file.name, facts.schema) as writer:
                writer.write_table(facts)
            self.session.query(f"INSERT INTO facts FROM INFILE '{file.name}' FORMAT Arrow")
        if facts.num_rows > 100_000:
            self.session.query("OPTIMIZE TABLE facts FINAL")

    def count_by(self, dimensions: str) -> Any:
        return self.session.query(count_sql(dimensions), "ArrowTable")


class MariaDB:
    """A plain InnoDB table that fits the buffer pool, through the C client, with no sort."""

    def __init__(self, port: int) -> None:
        login = services.SQL_LOGIN
        connection = MySQLdb.connect("127.0.0.1", port=port, local_infile=True, **login)
        connection.autocommit(True)
        self.cursor = connection.cursor()
        self.cursor.execute(
            "CREATE TABLE facts (pk INT PRIMARY KEY, A INT, B INT, C INT, D DOUBLE, E INT)"
        )

    def add(self, facts: pa.Table) -> None:
        with NamedTemporaryFile() as file:
            file.write(as_csv(facts))
            file.flush()
            load = "LOAD DATA LOCAL INFILE %s INTO TABLE facts FIELDS TERMINATED BY ','"
            self.cursor.execute(f"{load} IGNORE 1 LINES", [file.name])

    def count_by(self, dimensions: str) -> Any:
        self.cursor.execute(f"{count_sql(dimensions)} ORDER BY NULL")
        return self.cursor.fetchall()


@contextmanager
def smartviews(on_services: bool) -> Iterator[Smartviews]:
    with services.warehouse(on_services) as client:
        yield Smartviews(client)


@contextmanager
def clickhouse() -> Iterator[ClickHouse]:
    with TemporaryDirectory() as folder, closing(chdb.session.Session(folder)) as session:
        yield ClickHouse(session)


@contextmanager
def mariadb() -> Iterator[MariaDB]:
    with services.service("mariadb", "--innodb-buffer-pool-size=2G") as port:
        yield MariaDB(port)
