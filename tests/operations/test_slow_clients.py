"""The real web server, with clients that stop reading or sending. Times are in the `scale` benchmark."""

import socket
import sqlite3
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import psycopg
import pytest

from measurements.formats.cells import BYTE_ORDER_MARK
from tests.support.servers import wait_until

pytestmark = pytest.mark.slow

# More than the server has threads.
CLIENTS = 20
SAMPLES_CSV = "/export/samples.csv"
PLOTLY = "/static/plotly/plotly.min.js"
PATIENCE_SECONDS = 60


@pytest.fixture
def clients():
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def serve(tmp_path_factory):
    """On a Unix socket, for which the kernel holds about 200 kB, so that a small download stalls."""

    def serve(installation):
        path = tmp_path_factory.mktemp("web") / "socket"  # the test's own folder has too long a name
        server = installation.start("web", "--bind", f"unix:{path}", "--processes", "1")
        wait_until(path.exists, "the socket")
        server.path = str(path)
        return server

    return serve


def import_large_run(installation):
    rows = [f"a,startup,failed,,{'x' * 400}\n"] * 3_000
    file = installation.home / "large.csv"
    file.write_text("".join(["backend,metric,status,duration_ms,error\n", *rows]))
    installation.run("import", file)


def ask(clients, server, address):
    connection = HTTPConnection("localhost")
    connection.sock = send(clients, server, b"")
    clients.enter_context(closing(connection)).request("GET", address)
    return connection


def send(clients, server, text):
    client = clients.enter_context(socket.socket(socket.AF_UNIX))
    client.settimeout(PATIENCE_SECONDS)
    wait_until(lambda: client.connect_ex(server.path) == 0, "the server to listen")
    client.sendall(text)
    return client


def assert_pages_answer(clients, server):
    for page in ("/healthz", "/", "/runs/"):
        assert ask(clients, server, page).getresponse().status == 200


def assert_whole_beside_stalled_readers(installation, server, clients, database_is_free):
    readers = [ask(clients, server, SAMPLES_CSV) for _ in range(CLIENTS)]
    assert_pages_answer(clients, server)
    responses = [reader.getresponse() for reader in readers]
    assert {response.status for response in responses} == {200}
    assert_pages_answer(clients, server)
    wait_until(database_is_free, "the downloads to leave the database alone")
    assert responses[-1].read() == BYTE_ORDER_MARK + installation.run("export").stdout.encode()
    assert "Traceback" not in server.log.read_text()
    return responses[0]


def test_stalled_downloads_stop_neither_pages_nor_sqlites_writers(installation, serve, clients):
    def checkpoints():
        with closing(sqlite3.connect(installation.home / "envtax.sqlite3", timeout=30)) as database:
            database.execute("PRAGMA user_version = 1")
            busy, *_ = database.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            return not busy

    import_large_run(installation)
    stalled = assert_whole_beside_stalled_readers(installation, serve(installation), clients, checkpoints)
    assert "from 1 run." in installation.run("prune", "--older-than", "0h").stdout
    with pytest.raises(IncompleteRead):
        stalled.read()


def test_stalled_downloads_hold_no_connection_or_transaction_of_postgresql(deployment, serve, clients):
    others = (
        "SELECT state FROM pg_stat_activity WHERE datname = current_database() AND pid != pg_backend_pid()"
    )

    def few_and_idle():
        with psycopg.connect(deployment.environment["DATABASE_URL"]) as database:
            states = [state for (state,) in database.execute(others)]
        return set(states) == {"idle"} and len(states) < CLIENTS / 2

    import_large_run(deployment)
    assert_whole_beside_stalled_readers(deployment, serve(deployment), clients, few_and_idle)


def test_pages_answer_beside_stalled_readers_of_a_script_and_stalled_senders(installation, serve, clients):
    web = serve(installation)
    form = b"POST /submit/ HTTP/1.1\r\nHost: localhost\r\nCookie: csrftoken=%s\r\n" % (b"a" * 32)
    form += b"Content-Type: application/x-www-form-urlencoded\r\nContent-Length: 56\r\n\r\ncsrfmiddleware"
    readers = [ask(clients, web, PLOTLY) for _ in range(CLIENTS)]
    in_headers = [send(clients, web, b"GET /healthz HTTP/1.1\r\nHost: loc") for _ in range(CLIENTS)]
    in_body = [send(clients, web, form) for _ in range(CLIENTS)]
    for _ in range(CLIENTS):
        send(clients, web, b"")
        send(clients, web, b"GET /static/envtax/envtax.css HTTP/1.0\r\n\r\n")  # and never hangs up

    assert_pages_answer(clients, web)

    in_headers[0].sendall(b"alhost\r\n\r\n")
    in_body[0].sendall(b"token=%s&a=b" % (b"a" * 32))
    assert [each[0].recv(12) for each in (in_headers, in_body)] == [b"HTTP/1.1 200"] * 2
    script = readers[-1].getresponse().read()
    assert script == next(installation.home.glob("static/*/plotly.min.js")).read_bytes()
