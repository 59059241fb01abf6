"""Ranges are judged by pure functions. Only the test's own loopback servers are ever connected to."""

import pytest

from tests.support.e2b_driving import ONE, failure
from tests.support.e2b_server import E2bServer
from workers.drivers.e2b import guard

VISITOR = {"reachable_networks": ()}
LOOPBACK_ALLOWED = {"reachable_networks": ("127.0.0.1/32",)}
FORBIDDEN = "was not contacted: its address is not a public one"

NOT_PUBLIC = {
    "loopback": "127.0.0.1 127.255.0.9 ::1",
    "private": "10.0.0.1 172.16.0.1 172.31.255.255 192.168.1.1 fd00::1 fec0::1",
    "link-local": "169.254.0.1 fe80::1 fe80::1%1",
    "carrier-grade NAT": "100.64.0.1 100.127.255.254",
    "multicast": "224.0.0.1 239.1.1.1 ff02::1 ff0e::1",
    "unspecified": "0.0.0.0 0.1.2.3 ::",
    "reserved": "240.0.0.1 255.255.255.255 198.18.0.1 192.0.0.9 192.0.2.1 168.63.129.16 2001:db8::1",
    "IPv4-mapped": "::ffff:127.0.0.1 ::ffff:a00:1 ::127.0.0.1 ::ffff:0:10.0.0.1",
    "NAT64": "64:ff9b::10.0.0.1 64:ff9b::7f00:1 64:ff9b:1::808:808",
    "6to4 and Teredo": "2002:7f00:1:: 2002:a9fe:1::1 2001:0:808:808::1",
}


@pytest.mark.parametrize("kind", NOT_PUBLIC)
def test_an_address_that_is_not_public_is_out_of_reach(kind):
    assert [address for address in NOT_PUBLIC[kind].split() if guard.may_reach(address, ())] == []


@pytest.mark.parametrize(
    "address", ["8.8.8.8", "172.32.0.1", "2600::1", "::ffff:8.8.8.8", "64:ff9b::8.8.8.8", "2002:808:808::1"]
)
def test_a_public_address_is_in_reach(address):
    assert guard.may_reach(address, ())


def test_the_operator_opens_only_the_ranges_named():
    networks = ("10.1.0.0/16", " fd00::/8", "192.168.0.7")
    assert all(guard.may_reach(each, networks) for each in ("10.1.2.3", "::ffff:10.1.2.3", "fd00::1"))
    assert guard.may_reach("192.168.0.7", networks)
    assert not any(guard.may_reach(each, networks) for each in ("10.2.0.1", "192.168.0.8", "127.0.0.1"))
    assert "ENVTAX_ALLOWED_NETWORKS must list" in failure(guard.may_reach, "10.1.2.3", ("intranet",))


def test_one_private_answer_among_public_ones_forbids_the_name(names):
    names.answers["mixed.test"] = ["8.8.8.8", "10.0.0.1"]
    message = failure(guard.checked_addresses, "mixed.test", 443, ())
    assert "not a public one" in message
    assert "10.0.0.1" not in message


@pytest.mark.parametrize("host", ["127.1", "2130706433", "0x7f.1", "017700000001", "0", "::ffff:7f00:1"])
def test_an_odd_spelling_is_judged_as_the_address_that_it_stands_for(host):
    assert "not a public one" in failure(guard.checked_addresses, host, 80, ())


def test_a_visitors_backend_never_connects_to_loopback(e2b):
    driver = e2b.driver(VISITOR)
    assert FORBIDDEN in failure(driver.check)
    assert FORBIDDEN in failure(driver.destroy, ONE)
    driver.settle()
    assert not e2b.server.connections


def test_a_name_is_resolved_once_for_each_connection(e2b, names):
    names.answers["api.test"] = ["127.0.0.1"]
    driver = e2b.started(LOOPBACK_ALLOWED, api_url=f"http://api.test:{e2b.server.port}")
    assert names.asked == ["api.test"]
    assert e2b.server.requests[-1].headers["host"] == f"api.test:{e2b.server.port}"

    e2b.server.drop_connections()
    assert driver.exec(ONE, "true").exit_code == 0
    assert names.asked == ["api.test"] * 2


@pytest.mark.parametrize("named_by", ["option", "reply", "changed answer"])
def test_every_later_address_is_checked_too(e2b, names, monkeypatch, named_by):
    # Every name leads to the test's server, so a guard that failed would still reach nothing else.
    names.answers |= {"api.test": ["127.0.0.1"], "inner.test": ["::ffff:127.0.0.1"]}
    monkeypatch.setattr(guard, "may_reach", lambda address, networks: address == "127.0.0.1")
    e2b.sandboxes.domain = "inner.test" if named_by == "reply" else None
    sandbox_url = f"http://inner.test:{e2b.server.port}" if named_by == "option" else ""

    def run_a_command():
        driver = e2b.started(VISITOR, api_url=f"http://api.test:{e2b.server.port}", sandbox_url=sandbox_url)
        if named_by == "changed answer":
            names.answers["api.test"] = names.answers["inner.test"]
            e2b.server.drop_connections()
        driver.exec(ONE, "true")

    assert f"the sandbox's address {FORBIDDEN}" in failure(run_a_command)
    assert len(e2b.server.connections) == 1


def test_commands_go_to_the_domain_of_the_reply_unless_an_address_is_given(e2b, names):
    names.answers |= {"127.0.0.1": ["127.0.0.1"], ".boxes.test": ["127.0.0.1"]}
    e2b.sandboxes.domain = "boxes.test"
    e2b.started(LOOPBACK_ALLOWED).exec(ONE, "true")
    [id] = e2b.sandboxes.live
    assert e2b.server.requests[-1].headers["host"] == f"49983-{id}.boxes.test:{e2b.server.port}"
    assert "x-api-key" not in e2b.server.requests[-1].headers
    e2b.started(LOOPBACK_ALLOWED, sandbox_url=e2b.server.url).exec(ONE, "true")
    assert e2b.server.requests[-1].headers["host"] == f"127.0.0.1:{e2b.server.port}"


def test_no_redirect_is_followed(e2b):
    with E2bServer() as elsewhere:
        driver = e2b.started(LOOPBACK_ALLOWED)
        e2b.faults.redirect = elsewhere.url
        assert "redirect (HTTP 307), which envtax does not follow" in failure(driver.check)
        assert "redirect" in failure(driver.exec, ONE, "true")
        assert not elsewhere.connections


@pytest.mark.parametrize("e2b_server", ["CubeSandbox"], indirect=True)
def test_a_name_that_goes_in_the_host_header_is_never_resolved_or_connected_to(e2b, names):
    names.answers["127.0.0.1"] = ["127.0.0.1"]
    e2b.sandboxes.domain = "inner.test"
    assert e2b.started(LOOPBACK_ALLOWED).exec(ONE, "true").exit_code == 0
    [id] = e2b.sandboxes.live
    assert e2b.server.requests[-1].headers["host"] == f"49983-{id}.inner.test:{e2b.server.command_port}"
    assert set(names.asked) == {"127.0.0.1"}
    assert not any("x-api-key" in each.headers for each in e2b.server.received("POST /process"))


@pytest.mark.parametrize("e2b_server", ["CubeSandbox"], indirect=True)
def test_a_proxy_that_routes_by_host_is_checked_for_each_connection(e2b, names, monkeypatch):
    names.answers |= {"127.0.0.1": ["127.0.0.1"], "proxy.test": ["127.0.0.1"]}
    monkeypatch.setattr(guard, "may_reach", lambda address, networks: address == "127.0.0.1")
    driver = e2b.started(VISITOR, sandbox_url=e2b.server.address(e2b.server.command_port, "proxy.test"))
    assert driver.exec(ONE, "true").exit_code == 0
    names.answers["proxy.test"] = ["::ffff:127.0.0.1"]
    e2b.server.drop_connections()
    assert f"the sandbox's address {FORBIDDEN}" in failure(driver.exec, ONE, "true")
