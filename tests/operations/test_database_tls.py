"""PostgreSQL's password goes only to a server on this machine, or to one that proves its name."""

import shutil
from pathlib import Path

import psycopg
import pytest
import yaml

from dashboard.installation import environment
from tests.support.e2b_certificates import Authority
from tests.support.servers import Postgres


@pytest.fixture
def options_of(monkeypatch, tmp_path):
    monkeypatch.setenv("HOME", str(tmp_path))
    for name in ("PGHOST", "PGHOSTADDR", "PGSERVICE", "PGSSLMODE", "PGSSLROOTCERT"):
        monkeypatch.delenv(name, raising=False)

    def options_of(url):
        monkeypatch.setenv("DATABASE_URL", url)
        return environment.database(tmp_path)["OPTIONS"]

    return options_of


@pytest.mark.parametrize(
    ("rest", "variables", "mode"),
    [
        ("db.test/x", {}, "verify-full"),
        ("192.0.2.1/x", {"PGSSLMODE": "prefer"}, "verify-full"),
        ("localhost,db.test/x", {}, "verify-full"),
        ("localhost/x?hostaddr=192.0.2.1", {}, "verify-full"),
        ("/x?host=db.test", {}, "verify-full"),
        ("/x", {"PGHOST": "db.test"}, "verify-full"),
        ("/x?service=shop", {}, "verify-full"),
        ("db.test/x?sslmode=disable", {}, "disable"),
        ("localhost/x", {"PGHOST": "db.test"}, None),
        ("127.0.0.2/x", {}, None),
        ("[::1]:5432/x", {}, None),
        ("/x?host=/run/postgresql", {}, None),
        ("/x", {}, None),
    ],
)
def test_a_remote_server_is_verified_unless_the_url_chooses(options_of, monkeypatch, rest, variables, mode):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    assert options_of(f"postgresql://me:pw@{rest}").get("sslmode") == mode


def test_compose_chooses_for_its_own_network(options_of):
    compose = yaml.safe_load((Path(__file__).parents[2] / "compose.yaml").read_text())
    url = compose["services"]["web"]["environment"]["DATABASE_URL"]
    assert options_of(f"postgresql://{url.rpartition('@')[2]}")["sslmode"] == "disable"


def elsewhere(server, host="db.test"):
    """It has another machine's name, but is reached on loopback."""
    return f"postgresql://envtax:hunter2@{host}:{server.port}/postgres?hostaddr=127.0.0.1"


@pytest.mark.slow
def test_only_a_trusted_certificate_for_the_right_name_is_accepted(options_of, monkeypatch, tmp_path):
    authority = Authority(tmp_path)
    authority.server_context("db.test")
    server = Postgres(settings=("ssl=on", "ssl_cert_file=server.pem", "ssl_key_file=server.pem"))
    data = server.folder / "data"
    shutil.copy(tmp_path / "server.pem", data)
    shutil.chown(data / "server.pem", data.stat().st_uid)
    (data / "server.pem").chmod(0o600)

    def connect(url):
        psycopg.connect(url, **options_of(url)).close()

    with server:
        with pytest.raises(psycopg.OperationalError, match="certificate verify failed"):
            connect(elsewhere(server))
        with pytest.raises(psycopg.OperationalError, match="does not match host name"):
            connect(f"{elsewhere(server, 'other.test')}&sslrootcert={authority.file}")
        connect(f"{elsewhere(server)}&sslrootcert={authority.file}")
        connect(f"{elsewhere(server)}&sslmode=prefer")
        with monkeypatch.context() as system:
            system.setenv("SSL_CERT_FILE", str(authority.file))
            connect(elsewhere(server))
        (tmp_path / ".postgresql").mkdir()
        shutil.copy(authority.file, tmp_path / ".postgresql/root.crt")
        connect(elsewhere(server))


def test_a_server_without_tls_is_refused_with_the_way_out(installation, postgres):
    installation.environment["DATABASE_URL"] = elsewhere(postgres)
    [line] = installation.run("move", status=2).stderr.splitlines()
    assert line.startswith("envtax: the database cannot be used: its server could not be verified")
    assert "?sslrootcert=FILE" in line and "?sslmode=prefer" in line
    assert "hunter2" not in line
