"""Which runs several hosts can share, and that two such runs never wait for each other."""

import pytest

from measurements.errors import InputError
from measurements.models import LoadHost, Run, Worker
from tests.support.capacity import add_remote_backend
from workers.runs.backends import install_built_in_backends
from workers.runs.host_lock import HostBusy
from workers.runs.hosts import membership
from workers.runs.hosts.request import require_hosts_free, runs_to_join
from workers.runs.requests import RunRequest, create_run, repeat_command

pytestmark = pytest.mark.django_db


@pytest.fixture(autouse=True)
def workers():
    install_built_in_backends()
    add_remote_backend("cloud")
    for host in "abc":
        Worker.objects.create(host=host, version="1")
    Worker.objects.create(host="old", version="0")
    Worker.objects.create(host="broken", version="1", problems={"cloud": "no driver"})


def shared(hosts="ab", **changes):
    return create_run(RunRequest(**{"backends": ["cloud"], "suite": "soak", "hosts": list(hosts)} | changes))


def begin(run):
    Run.objects.filter(pk=run.pk).update(status="running", installation="x")


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"hosts": "aa"}, "names a host twice"),
        ({"hosts": ["a", ""]}, "no worker is online on ''; workers are online on a, b"),
        ({"hosts": ["a", "old"]}, "a and old have different versions"),
        ({"hosts": ["a", "broken"]}, "cloud cannot run on broken: no driver"),
        ({"backends": ["process"]}, "requires a remote backend"),
        ({"backends": ["cloud", "process"]}, "one backend at a time"),
        ({"scenarios": ["warm"]}, "--hosts works only with steady and rollouts"),
    ],
)
def test_a_run_that_cannot_be_shared_is_refused(changes, cause):
    with pytest.raises(InputError, match=cause):
        shared(**changes)


def test_the_first_host_leads_and_the_others_join_once_it_runs():
    run = shared("ba")
    assert (run.host, repeat_command(run).endswith("--hosts b,a"), runs_to_join("a")) == ("b", True, [])
    begin(run)
    assert [runs_to_join(host) for host in "abc"] == [[run], [], []]


def test_a_host_that_follows_one_run_begins_no_other(settings):
    begin(shared("ab"))
    with pytest.raises(HostBusy):
        require_hosts_free(shared("cb"))
    settings.ENVTAX_HOST = "b"
    with pytest.raises(HostBusy):
        require_hosts_free(shared(""))
    require_hosts_free(shared("c"))


def test_a_host_that_never_joins_is_named_and_cannot_join_later(settings):
    run = shared("ab")
    settings.ENVTAX_HOST = "a"
    leader = membership.Membership.join(run)
    for _ in range(membership.BEATS_TO_JOIN + 1):
        leader.beat()
        assert not leader.fault
    leader.beat()
    assert leader.fault == "host b never joined; is its worker running?"
    settings.ENVTAX_HOST = "b"
    assert membership.Membership.join(run) is None
    assert LoadHost.objects.get(name="b").state == "left"
