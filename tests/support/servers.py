"""A throwaway PostgreSQL and Redis on loopback, which tests can also stop and start again."""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

import psycopg
import redis

# For a database that need not outlast the machine, and is too small for compiled plans to pay.
THROWAWAY = ("fsync=off", "full_page_writes=off", "jit=off", "wal_level=minimal", "max_wal_senders=0")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def wait_until(condition, what, seconds=120):
    """The first true value of `condition`. The limit only keeps a broken test from hanging."""
    give_up_at = time.monotonic() + seconds
    while True:
        asked_at = time.monotonic()
        if value := condition():
            return value
        assert time.monotonic() < give_up_at, f"gave up waiting for {what}"
        # A costly question is asked less often, which leaves the CPU to what it waits for.
        time.sleep(min(0.05 + 10 * (time.monotonic() - asked_at), 0.5))


def postgres_program(name):
    """Debian keeps the server's programs off the PATH."""
    found = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"), key=lambda path: float(path.parts[-3]))
    return str(found[-1]) if found else name


class _Server:
    stop_signal = signal.SIGTERM

    def __init__(self, parent=None):
        self.folder = Path(tempfile.mkdtemp(prefix="envtax-server-", dir=parent))
        self.port = free_port()
        self._process = None
        self._as_user = {}

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *exception):
        self.stop()
        shutil.rmtree(self.folder)

    def start(self):
        log = self.folder / "log"
        with log.open("a") as output:
            self._process = subprocess.Popen(
                self._command(), cwd=self.folder, stdout=output, stderr=output, **self._as_user
            )
        wait_until(lambda: self._process.poll() is not None or self._answers(), type(self).__name__)
        assert self._process.poll() is None, log.read_text()

    @property
    def running(self):
        return self._process.poll() is None

    def stop(self):
        self._process.send_signal(self.stop_signal)
        self._process.wait()


class Postgres(_Server):
    stop_signal = signal.SIGINT  # the fast shutdown, which does not wait for clients

    def __init__(self, parent=None, settings=THROWAWAY, copy_of=None):
        """`copy_of` is a stopped server, whose databases this one starts with."""
        super().__init__(parent)
        self._settings = ["listen_addresses=127.0.0.1", "unix_socket_directories=", *settings]
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root
            shutil.chown(self.folder, "nobody")
            self._as_user = {"user": "nobody", "group": "nogroup", "extra_groups": []}
        if copy_of:
            subprocess.run(["cp", "-a", copy_of.folder / "data", self.folder], check=True)
            return
        options = ["--username=envtax", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"]
        initdb = [postgres_program("initdb"), *options, "data"]
        subprocess.run(initdb, cwd=self.folder, check=True, stdout=subprocess.DEVNULL, **self._as_user)

    def url(self, database="postgres"):
        return f"postgresql://envtax@127.0.0.1:{self.port}/{database}"

    def new_database(self, copy_of="template1"):
        """Its URL. `copy_of` is the name or URL of a database that nobody is using."""
        name = f"envtax_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name} TEMPLATE {copy_of.rpartition('/')[2]}")
        return self.url(name)

    def _command(self):
        settings = [f"--{setting}" for setting in self._settings]
        return [postgres_program("postgres"), "-D", "data", "-p", str(self.port), *settings]

    def _answers(self):
        try:
            psycopg.connect(self.url()).close()
        except psycopg.OperationalError:
            return False
        return True


class Redis(_Server):
    @property
    def url(self):
        return f"redis://127.0.0.1:{self.port}/0"

    def _command(self):
        return ["redis-server", "--bind", "127.0.0.1", "--port", str(self.port), "--save", ""]

    def _answers(self):
        try:
            socket.create_connection(("127.0.0.1", self.port)).close()
            with redis.Redis.from_url(self.url) as client:
                return client.ping()
        except (OSError, redis.RedisError):
            return False


class TlsRedis(Redis):
    """Speaks TLS alone. `certificate` is a PEM file that holds its key too."""

    def __init__(self, certificate):
        super().__init__()
        self._certificate = str(certificate)

    @property
    def url(self):
        return f"rediss://127.0.0.1:{self.port}/0"

    def _command(self):
        tls = ["--tls-cert-file", self._certificate, "--tls-key-file", self._certificate]
        ports = ["--port", "0", "--tls-port", str(self.port)]
        return [*super()._command(), *ports, *tls, "--tls-auth-clients", "no"]

    def _answers(self):
        return "Ready to accept connections" in (self.folder / "log").read_text()
