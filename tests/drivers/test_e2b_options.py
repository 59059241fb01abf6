import socket

import pytest

from measurements.errors import InputError
from workers.drivers.registry import parse_options, split_secrets

GOOD = {"api_url": "https://sandboxes.example", "api_key": "a-secret-key", "template": "base"}


def options(**changes):
    return parse_options("e2b", GOOD | changes)


def test_a_form_with_blank_fields_and_pasted_spaces_reads_cleanly():
    given = options(
        api_url=" https://sandboxes.example/ ",
        api_key="a-secret-key\n",
        sandbox_url="",
        cold_start="",
        images=" ",
    )
    assert split_secrets(given) == (
        {"api_url": "https://sandboxes.example", "template": "base"},
        {"api_key": "a-secret-key"},
    )


def test_images_are_mapped_by_commas_or_lines():
    given = options(template="", images="standard = a, python:3.12=team/b:v1\r\nc=d,\n", cold_start="true")
    assert given.image_map == {"standard": "a", "python:3.12": "team/b:v1", "c": "d"}
    shown, secrets = split_secrets(given)
    assert parse_options("e2b", shown | secrets) == given


@pytest.mark.parametrize("url", ["http://[::1]:8000", "HTTPS://Bücher.example/api", "http://my_host:8000"])
def test_checking_an_address_resolves_nothing(url, monkeypatch):
    monkeypatch.delattr(socket, "getaddrinfo")
    monkeypatch.delattr(socket, "socket")
    assert options(api_url=url, sandbox_url=url).api_url == url


@pytest.mark.parametrize("option", ["api_url", "sandbox_url"])
@pytest.mark.parametrize(
    ("url", "cause"),
    [
        ("https://me:hunter2@sandboxes.example", "not contain a user name or password"),
        ("https://sandboxes.example/?key=hunter2", "not contain a query"),
        ("https://sandboxes.example/a\r\nb", "not contain a query"),
        ("unix:///run/some.sock", "must start with http"),
        ("file:///some/file", "must start with http"),
        ("sandboxes.example:8000", "must start with http"),
        ("https://", "must name a host"),
        ("https://a..example", "must name a host"),
        ("https://sandboxes.example:99999", "port"),
        ("https://sandboxes.example:port", "not a valid address"),
        ("https://sandboxes.example/\0", "not a valid address"),
    ],
)
def test_a_bad_address_is_refused_without_being_repeated(option, url, cause):
    with pytest.raises(InputError, match=f"{option}: .*{cause}") as caught:
        options(**{option: url})
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"api_url": ""}, "api_url: must be given"),
        ({"api_key": "short"}, "8 to 4096"),
        ({"api_key": "a-key\r\nX-Header: 1"}, "no spaces"),
        ({"template": ""}, "give either"),
        ({"images": "a=b"}, "give either"),
        ({"cold_start": "yes"}, "give either"),
        ({"template": "two words"}, "template's name"),
        ({"template": "", "images": "a=b,c"}, "entry 2 is not"),
        ({"template": "", "images": "a=b,a=c"}, "a second time"),
        ({"template": "", "images": ","}, "at least one"),
        ({"lifetime_seconds": "5"}, "lifetime_seconds"),
        ({"run_as": "root:secret"}, "account's name"),
        ({"tempalte": ""}, "unknown key"),
    ],
)
def test_other_bad_options_are_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        options(**changes)
