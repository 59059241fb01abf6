"""Certificates of the broker, and of the site that receives an upload."""

import socketserver
from contextlib import contextmanager, suppress
from threading import Thread

import httpx
import pytest
import redis

from dashboard.installation import broker_tls
from dashboard.uploading import Destination, UploadFailed
from measurements.errors import InputError
from tests.support.e2b_certificates import Authority
from tests.support.servers import TlsRedis, wait_until

pytestmark = pytest.mark.slow

UNKNOWN_AUTHORITY = "its TLS certificate is not trusted: unable to get local issuer certificate"
WRONG_NAME = "its TLS certificate is not trusted: Hostname mismatch"
# The certificates are for 127.0.0.1 alone.
URLS = [
    ("127.0.0.1", "", UNKNOWN_AUTHORITY),
    ("127.0.0.1", "ssl_check_hostname=false", UNKNOWN_AUTHORITY),
    ("localhost", "ssl_ca_certs={ca}", WRONG_NAME),
    ("127.0.0.1", "ssl_ca_certs={ca}", ""),
    ("localhost", "ssl_ca_certs={ca}&ssl_check_hostname=false", ""),
    ("localhost", "ssl_cert_reqs=CERT_NONE", ""),
]


@pytest.fixture
def authority(tmp_path):
    return Authority(tmp_path)


@pytest.fixture
def certificate(authority, tmp_path):
    authority.server_context()
    return tmp_path / "server.pem"


@pytest.fixture
def tls_redis(certificate):
    with TlsRedis(certificate) as server:
        yield server


@contextmanager
def tls_listener(context):
    """Gives its port, and a list of the first bytes from each client that accepted the certificate."""
    heard = []

    class Listen(socketserver.BaseRequestHandler):
        def handle(self):
            with suppress(OSError), context.wrap_socket(self.request, server_side=True) as secured:
                heard.append(secured.recv(4))

    with socketserver.TCPServer(("127.0.0.1", 0), Listen) as server:
        Thread(target=server.serve_forever, args=(0.05,)).start()
        try:
            yield server.server_address[1], heard
        finally:
            server.shutdown()


def broker_problem(installation, url):
    """In a new process, since settings are read once."""
    script = "from dashboard.installation.health import broker_problem; print(broker_problem())"
    installation.environment["CELERY_BROKER_URL"] = url
    return installation.run("shell", "--no-imports", "--command", script).stdout.strip()


@pytest.mark.parametrize(("host", "query", "refusal"), URLS)
def test_redis_is_verified_unless_the_url_says_otherwise(
    installation, authority, tls_redis, host, query, refusal
):
    url = f"rediss://{host}:{tls_redis.port}/0?{query.format(ca=authority.file)}"
    problem = broker_problem(installation, url)
    assert problem.startswith(refusal) if refusal else problem == ""


@pytest.mark.parametrize(("host", "query", "refusal"), URLS)
def test_amqp_is_verified_unless_the_url_says_otherwise(installation, authority, host, query, refusal):
    with tls_listener(authority.server_context()) as (port, heard):
        problem = broker_problem(installation, f"amqps://{host}:{port}/?{query.format(ca=authority.file)}")
    assert problem.startswith(refusal)
    assert set(heard) == (set() if refusal else {b"AMQP"})


@pytest.mark.parametrize("url", ["amqps://localhost:{}", "amqp://localhost:{}/?ssl=1"])
def test_amqp_refuses_another_hosts_certificate_from_an_authority_of_the_system(installation, authority, url):
    installation.environment["SSL_CERT_FILE"] = str(authority.file)
    with tls_listener(authority.server_context()) as (port, heard):
        problem = broker_problem(installation, url.format(port))
    assert heard == []
    assert problem.startswith(WRONG_NAME)


def test_every_command_refuses_an_unknown_certificate_in_one_line(installation, tls_redis):
    installation.environment["CELERY_BROKER_URL"] = tls_redis.url.replace("//", "//:hunter2@")
    web = installation.web()
    assert httpx.get(f"{web.url}/healthz", timeout=120, trust_env=False).json()["broker"] == "down"
    assert UNKNOWN_AUTHORITY in web.log.read_text()
    for command in (["worker"], ["beat"], ["up", "--port", "0"]):
        [line] = installation.run(*command, status=2).stderr.splitlines()
        assert line.startswith(f"envtax: the broker cannot be used: {UNKNOWN_AUTHORITY}")
        assert "hunter2" not in line
    assert installation.json("doctor", status=1)["broker"]["problem"].startswith(UNKNOWN_AUTHORITY)


def test_a_worker_takes_messages_from_a_redis_with_a_private_authority(installation, authority, tls_redis):
    installation.environment["CELERY_BROKER_URL"] = url = f"{tls_redis.url}?ssl_ca_certs={authority.file}"
    worker = installation.start("worker")
    with redis.Redis.from_url(url) as broker:
        wait_until(
            lambda: worker.poll() is not None or "brpop" in {each["cmd"] for each in broker.client_list()},
            "the worker to ask for a message",
        )
    assert worker.poll() is None, worker.log.read_text()


@pytest.mark.parametrize(
    ("query", "cause"),
    [
        ("ssl_cert_reqs=hunter2", "other than required, optional or none"),
        ("ssl_ca_certs=/hunter2", "No such file"),
        (f"ssl_ca_certs={__file__}", "contains no PEM certificate"),
        ("ssl=1&ssl_cert_reqs=none", "both ssl and"),
        ("ssl_hunter2=1", "accepts only these TLS options"),
    ],
)
def test_a_malformed_tls_option_is_named_and_not_repeated(query, cause):
    with pytest.raises(InputError, match=cause) as refusal:
        broker_tls.amqp_tls(f"amqps://127.0.0.1/?{query}")
    assert "CELERY_BROKER_URL" in str(refusal.value)
    assert "hunter2" not in str(refusal.value)


def test_an_upload_sends_its_token_only_to_a_trusted_site(authority, monkeypatch):
    monkeypatch.setenv("ENVTAX_TOKEN", "envtax_token")
    with tls_listener(authority.server_context()) as (port, heard):
        site = Destination(f"https://127.0.0.1:{port}")
        with pytest.raises(UploadFailed, match="certificate verify failed"):
            site.require_welcome()
        monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))
        with pytest.raises(UploadFailed):  # the listener hangs up
            site.require_welcome()
    assert heard == [b"GET "]
