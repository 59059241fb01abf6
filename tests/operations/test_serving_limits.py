"""The ASGI application's limits, with clients that are coroutines."""

import asyncio

import pytest
from django.db import connection

from dashboard.serving import bodies, site
from measurements.models import Token

# Its threads have database connections of their own.
pytestmark = pytest.mark.django_db(transaction=True)

SAMPLES_CSV = "/export/samples.csv"


class Client:
    def __init__(self, server, path, *, length=None, headers=(), reads=True):
        self.sent, self.received, self._reads = asyncio.Queue(), [], reads
        self._answered = asyncio.Event()
        scope = {
            "type": "http",
            "http_version": "1.1",
            "method": "GET" if length is None else "POST",
            "path": path,
            "query_string": b"",
            "headers": [(b"host", b"localhost"), (b"content-length", b"%d" % (length or 0)), *headers],
        }
        self.served = asyncio.create_task(server(scope, self.sent.get, self._take))

    async def _take(self, message):
        self.received.append(message)
        self._answered.set()
        if not self._reads:
            await asyncio.Event().wait()

    def send(self, body):
        self.sent.put_nowait({"type": "http.request", "body": body, "more_body": True})
        return self

    async def status(self):
        await asyncio.wait_for(self._answered.wait(), 60)
        return self.received[0]["status"]


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setitem(connection.settings_dict, "CONN_MAX_AGE", 0)
    return site.Site()


def test_a_download_past_the_limit_is_refused_until_a_stalled_one_is_dropped(server, monkeypatch):
    monkeypatch.setattr(site, "MAX_DOWNLOADS", 1)
    monkeypatch.setattr(site, "STALLED_SECONDS", 0.1)

    async def download():
        stalled, refused = Client(server, SAMPLES_CSV, reads=False), Client(server, SAMPLES_CSV)
        assert await refused.status() == 503
        assert b"Too many downloads" in refused.received[1]["body"]
        await stalled.served
        later = Client(server, SAMPLES_CSV)
        await later.served
        assert await later.status() == 200

    asyncio.run(download())


def test_uploads_share_a_limited_space_which_a_form_does_not_need(server, monkeypatch):
    size = 2 * bodies.IN_MEMORY_BYTES
    monkeypatch.setattr(bodies, "MAX_BYTES_ON_DISK", size)

    def post(length):
        return Client(server, "/api/v1/uploads", length=length)

    async def upload():
        unfinished = post(size + 1).send(bytes(size))
        assert await post(size).send(bytes(size)).status() == 503
        assert await post(2).send(b"{}").status() == 401
        unfinished.sent.put_nowait({"type": "http.disconnect"})
        assert await unfinished.status() == 408
        await asyncio.gather(*asyncio.all_tasks() - {asyncio.current_task()}, return_exceptions=True)
        assert await post(size).send(bytes(size)).status() == 401

    asyncio.run(upload())


def test_a_body_past_the_limit_is_refused_before_it_is_sent(server):
    token = [(b"authorization", f"Bearer {Token(holder='Some lab').issue()}".encode())]
    form = [(b"cookie", b"csrftoken=" + b"a" * 32), (b"content-type", b"multipart/form-data; boundary=a")]

    async def statuses():
        return [
            await Client(server, path, length=bodies.MAX_BODY_BYTES + 1, headers=headers).status()
            for path, headers in (("/api/v1/uploads", token), ("/submit/", form))
        ]

    assert asyncio.run(statuses()) == [413, 400]
