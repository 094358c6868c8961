"""Python's PostgreSQL clients, against the empty server at POSTGRES_URL."""

import asyncio
import os
import signal
import socket
import subprocess
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from datetime import UTC, date, datetime
from decimal import Decimal

import asyncpg
import pandas as pd
import psycopg
import psycopg2
import pytest
import sqlalchemy
from psycopg import errors

URL = os.environ["POSTGRES_URL"].replace("://", "://anyone@")
ENDLESS = "SELECT count(*) FROM generate_series(1, 1000000000000) t(n) WHERE n % 7 = 9"
ENDLESS_IN_CATALOG = "SELECT max(a.oid + b.oid + c.oid) FROM pg_proc a, pg_proc b, pg_proc c"
COLUMNS = {
    "id": "int PRIMARY KEY",
    "flag": "boolean",
    "big": "bigint",
    "amount": "decimal(38,10)",
    "ratio": "double",
    "note": "text",
    "day": "date",
    "moment": "timestamp",
    "owner": "address",
    "payload": "bytes",
    "unsigned_word": "uint256",
    "signed_word": "int256",
}
ROWS = [
    (
        *(1, True, 2**63 - 1, Decimal("9999999999999999999999999999.0000000001"), 0.1),
        *('it\'s \\ "é"; --', date(9999, 12, 30), datetime(2024, 1, 31, 18, 30, 0, 1, UTC)),
        *("0x" + "ab" * 20, b"\x00\xff\\", 2**256 - 1, -(2**255)),
    ),
    (
        *(2, False, -(2**63), Decimal("-0.0000010000"), -1e300),
        *("", date(1, 1, 2), datetime(1969, 12, 31, 23, 59, 59, 500000, UTC)),
        *("0x" + "00" * 20, b"", 10**76, 0),
    ),
    (3, *[None] * 11),
]


@pytest.fixture
def db() -> Iterator[psycopg.Connection]:
    """A connection outside any transaction, with the empty table `facts`."""
    with psycopg.connect(URL, autocommit=True) as connection:
        columns = ", ".join(f"{name} {kind}" for name, kind in COLUMNS.items())
        connection.execute(f"CREATE TABLE facts ({columns})")
        yield connection
        connection.execute("DROP TABLE facts")


@pytest.fixture(params=["psycopg", "psycopg2"])
def engine(request: pytest.FixtureRequest) -> Iterator[sqlalchemy.Engine]:
    engine = sqlalchemy.create_engine(URL.replace("://", f"+{request.param}://"))
    yield engine
    engine.dispose()


def insert(placeholder: str) -> str:
    values = ", ".join(placeholder.format(at + 1) for at in range(len(COLUMNS)))
    return f"INSERT INTO facts VALUES ({values})"


def count(db: psycopg.Connection) -> int:
    return db.execute("SELECT count(*) FROM facts").fetchall()[0][0]


@pytest.mark.parametrize("placeholder", ["%t", "%b"])
@pytest.mark.parametrize("binary", [False, True])
def test_values_are_exact(db: psycopg.Connection, placeholder: str, binary: bool) -> None:
    cursor = db.cursor(binary=binary)
    cursor.executemany(insert(placeholder), ROWS)
    assert cursor.rowcount == len(ROWS)
    assert cursor.execute("SELECT * FROM facts ORDER BY id").fetchall() == ROWS
    for row in ROWS[:2]:
        for name, value in zip(COLUMNS, row, strict=True):
            found = cursor.execute(f"SELECT id FROM facts WHERE {name} = {placeholder}", [value])
            assert found.fetchall() == [row[:1]], name
    sums = cursor.execute("SELECT sum(big), sum(amount), sum(unsigned_word) FROM facts")
    amount = Decimal("9999999999999999999999999998.9999990001")
    assert sums.fetchall() == [(-1, amount, 2**256 - 1 + 10**76)]


def test_psycopg2_values_are_exact(db: psycopg.Connection) -> None:
    with psycopg2.connect(URL) as connection, connection.cursor() as cursor:
        for row in ROWS:
            values = [f"0x{each.hex()}" if isinstance(each, bytes) else each for each in row]
            cursor.execute(insert("%s"), values)
        cursor.execute("SELECT * FROM facts ORDER BY id")
        for row, expected in zip(cursor, ROWS, strict=True):
            values = [bytes(each) if isinstance(each, memoryview) else each for each in row]
            assert tuple(values) == expected
    assert db.execute("SELECT * FROM facts ORDER BY id").fetchall() == ROWS


def test_statements_keep_to_their_description(db: psycopg.Connection) -> None:
    """asyncpg asks for the types first, then sends and reads binary by them."""

    async def check() -> None:
        connection = await asyncpg.connect(URL, ssl=False)
        await connection.executemany(insert("${}"), ROWS)
        rows = await connection.fetch("SELECT * FROM facts WHERE id >= $1 ORDER BY id", 1)
        assert [tuple(row) for row in rows] == ROWS
        assert await connection.fetchval("SELECT $1", "a") == "a"
        assert await connection.fetchval("SELECT $1", None) is None
        name = "SELECT relname FROM pg_class WHERE relname = $1"
        assert await connection.fetchval(name, "facts") == "facts"
        async with connection.transaction():
            pages = connection.cursor("SELECT id FROM facts ORDER BY id", prefetch=2)
            assert [row["id"] async for row in pages] == [1, 2, 3]
        await connection.close()

    asyncio.run(check())


def test_a_replaced_table_is_never_misread(db: psycopg.Connection) -> None:
    def replace(kind: str, value: str) -> None:
        db.execute("DROP TABLE facts")
        db.execute(f"CREATE TABLE facts (big {kind}); INSERT INTO facts VALUES ({value})")

    async def check() -> None:
        connection = await asyncpg.connect(URL, ssl=False)
        statement = await connection.prepare("SELECT big FROM facts")
        replace("int", "7")
        assert await statement.fetchval() == 7
        replace("double", "7.5")
        with pytest.raises(asyncpg.FeatureNotSupportedError, match="prepare it again"):
            await statement.fetchval()
        await connection.close()

    asyncio.run(check())


def test_a_large_answer_arrives_whole(db: psycopg.Connection) -> None:
    rows = db.execute("SELECT n FROM generate_series(1, 200000) t(n) ORDER BY n").fetchall()
    assert rows == [(n,) for n in range(1, 200001)]


@pytest.mark.parametrize("value", [float("nan"), Decimal("Infinity"), [1, 2]])
@pytest.mark.parametrize("placeholder", ["%t", "%b"])
def test_a_bad_parameter_is_named(db: psycopg.Connection, value: object, placeholder: str) -> None:
    with pytest.raises(psycopg.DatabaseError, match=r"\$1"):
        db.execute(f"SELECT {placeholder}", [value])
    assert count(db) == 0


def test_a_rollback_never_claims_to_undo(db: psycopg.Connection) -> None:
    with psycopg.connect(URL) as connection:
        connection.execute("SELECT count(*) FROM facts", prepare=True)
        connection.rollback()
        connection.execute("INSERT INTO facts (id) VALUES (1)")
        with connection.transaction(force_rollback=True):
            assert count(connection) == 1
        with pytest.raises(errors.FeatureNotSupported, match="nothing was rolled back"):
            connection.rollback()
        assert count(connection) == 1


def test_a_failed_transaction_says_what_it_kept(db: psycopg.Connection) -> None:
    with psycopg.connect(URL) as connection:
        warnings = []
        connection.add_notice_handler(lambda notice: warnings.append(notice.message_primary))
        connection.execute("INSERT INTO facts (id) VALUES (1)")
        with pytest.raises(errors.UniqueViolation, match="earlier writes are on the chain"):
            connection.execute("INSERT INTO facts (id) VALUES (%s)", [1])
        with pytest.raises(errors.InFailedSqlTransaction):
            connection.execute("INSERT INTO facts (id) VALUES (2)")
        connection.rollback()
        assert "nothing was rolled back" in warnings[0]
    assert count(db) == 1


def test_a_cancel_request_ends_the_statement(db: psycopg.Connection) -> None:
    with ThreadPoolExecutor() as threads:
        running = threads.submit(db.execute, ENDLESS)
        while wait([running], timeout=0.05).not_done:
            db.cancel_safe()
    with pytest.raises(errors.QueryCanceled, match="user request"):
        running.result()
    assert count(db) == 0


def test_ctrl_c_in_psql_ends_the_statement() -> None:
    command = ["psql", "--no-psqlrc", "-At", URL, "-c", "SELECT 1", "-c", ENDLESS]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as psql:
        assert psql.stdout.readline() == b"1\n"
        with ThreadPoolExecutor() as threads:
            report = threads.submit(psql.stderr.read)
            while wait([report], timeout=0.2).not_done:
                psql.send_signal(signal.SIGINT)
    assert b"canceling statement due to user request" in report.result()


def test_a_closed_socket_ends_the_statement() -> None:
    """Only the sending half is closed, so that the server's last words can be read."""
    with psycopg.connect(URL, autocommit=True) as connection:
        connection.pgconn.send_query_params(ENDLESS.encode(), [])
        with socket.socket(fileno=os.dup(connection.fileno())) as line:
            line.shutdown(socket.SHUT_WR)
        assert b"closed connection" in connection.pgconn.get_result().error_message
        connection.close()


@pytest.mark.parametrize("query", [ENDLESS, ENDLESS_IN_CATALOG])
def test_statement_timeout_is_honoured(query: str) -> None:
    with (
        psycopg.connect(URL, options="-c statement_timeout=50", autocommit=True) as connection,
        pytest.raises(errors.QueryCanceled, match="statement timeout"),
    ):
        connection.execute(query)


def test_pandas_reads_a_query(db: psycopg.Connection, engine: sqlalchemy.Engine) -> None:
    db.cursor().executemany(insert("%s"), ROWS)
    query = sqlalchemy.text("SELECT id, moment FROM facts WHERE id < :end ORDER BY id")
    frame = pd.read_sql(query, engine, params={"end": 3})
    assert frame.to_dict("list") == {"id": [1, 2], "moment": [row[7] for row in ROWS[:2]]}
    assert pd.read_sql("SELECT count(*) AS n FROM facts", engine)["n"].tolist() == [3]


def test_pandas_writes_and_reads_a_table(engine: sqlalchemy.Engine) -> None:
    frame = pd.DataFrame(
        {
            "id": [1, 2],
            "Port": ["Piraeus", "it's"],
            "value": [0.1, None],
            "paid": [True, False],
            "sailed": pd.to_datetime(["2024-01-31T18:30:00Z", "2024-02-01T00:00:00Z"]),
        }
    )
    frame.to_sql("frames", engine, index=False, if_exists="replace")
    frame[:1].to_sql("frames", engine, index=False, if_exists="replace")
    frame[1:].to_sql("frames", engine, index=False, if_exists="append")
    read = pd.read_sql_table("frames", engine).sort_values("id", ignore_index=True)
    pd.testing.assert_frame_equal(read, frame)


def test_sqlalchemy_inspects(db: psycopg.Connection, engine: sqlalchemy.Engine) -> None:
    inspector = sqlalchemy.inspect(engine)
    assert "facts" in inspector.get_table_names()
    assert sorted(inspector.get_schema_names()) == ["information_schema", "public"]
    assert not inspector.has_table("nowhere")
    columns = inspector.get_columns("facts")
    assert [column["name"] for column in columns] == list(COLUMNS)
    assert [column["name"] for column in columns if not column["nullable"]] == ["id"]
    kinds = [int, bool, int, Decimal, float, str, date, datetime, str, bytes, Decimal, Decimal]
    assert [column["type"].python_type for column in columns] == kinds
