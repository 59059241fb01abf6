import psutil
import pytest

from measurements.errors import InputError
from tests.support.probing import command_driver, probe, process_driver, site_in
from tests.support.residue import is_running
from tests.support.sandboxes import add_small_image
from tests.support.servers import wait_until
from workers.drivers.command import CommandDriver, CommandOptions
from workers.drivers.contract import OUTPUT_LIMIT, DriverError, Image, Treatment, Unavailable
from workers.drivers.registry import parse_options
from workers.probes.events import NotSupported, RoundBegun

SOUND = {"start": "true", "exec": "sh -c {command}", "stop": "true"}


def test_placeholders_are_filled_once_and_no_shell_reads_them(tmp_path):
    options = SOUND | {"exec": "printf '%s|' box-{name} '{image} x' {command} {other}", "image_as": "name"}
    driver = CommandDriver(CommandOptions(**options), site_in(tmp_path))
    driver.prepare(Image("task:1"))
    assert driver.exec("n", "$(id); {name}").output == b"box-n|task:1 x|$(id); {name}|{other}|"
    assert driver.takes_images and not driver.uses_store


def test_a_child_that_start_leaves_runs_until_the_driver_closes(tmp_path):
    driver = command_driver(tmp_path, start="(while echo alive; do sleep 0.01; done) & echo $! > pid")
    driver.create("envtax-test-1")
    child = psutil.Process(int((tmp_path / "sandboxes" / "pid").read_text()))
    driver.destroy("envtax-test-1")
    assert is_running(child)
    driver.close()
    wait_until(lambda: not is_running(child), "the child to end")


def test_only_the_end_of_a_flood_is_kept(tmp_path):
    driver = CommandDriver(CommandOptions(**SOUND), site_in(tmp_path))
    output = driver.exec("n", "head -c 5000000 /dev/zero; printf end").output
    assert (len(output), output[-3:]) == (OUTPUT_LIMIT, b"end")


def test_a_long_list_hides_no_leftover(tmp_path):
    listing = "echo envtax-test-1; yes other | head -c {}"
    assert command_driver(tmp_path, list=listing.format(1_000_000)).leftovers() == ["envtax-test-1"]
    with pytest.raises(DriverError, match="`list` printed more than 4 MiB"):
        command_driver(tmp_path, list=listing.format(5_000_000)).leftovers()


def test_a_missing_program_is_found_by_the_check(tmp_path):
    with pytest.raises(Unavailable, match="`stop`"):
        CommandDriver(CommandOptions(**SOUND | {"stop": "no-such-program"}), site_in(tmp_path)).check()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": "echo 'open"}, "start: No closing quotation"),
        ({"stop": " "}, "stop: must be a command line"),
        ({"exec": "true"}, "exec: {command} must be in `exec`"),
        ({"stop": "sbx rm {nmae}"}, "stop: {nmae} is not a placeholder; write {name}"),
        ({"upload": "cp {source} /x"}, "upload: must contain both {source} and {target}"),
        ({"prepare": "sbx build {name}"}, "prepare: runs before any sandbox"),
        ({"shell": "x"}, "shell: unknown key"),
    ],
)
def test_bad_options_are_refused_by_name(changes, message):
    with pytest.raises(InputError) as refusal:
        parse_options("command", SOUND | changes)
    assert message in str(refusal.value)


@pytest.mark.parametrize("after_a_crash", [False, True])
def test_a_process_sandbox_takes_its_children_with_it(tmp_path, monkeypatch, after_a_crash):
    monkeypatch.setenv("DATABASE_URL", "secret")
    driver = process_driver(tmp_path)
    driver.create("envtax-test-1")
    assert b"secret" not in driver.exec("envtax-test-1", "env").output
    child = psutil.Process(int(driver.exec("envtax-test-1", "sleep 600 & echo $!").output))
    wait_until(lambda: child.name() == "sleep", "the child to start")
    (process_driver(tmp_path) if after_a_crash else driver).destroy("envtax-test-1")
    wait_until(lambda: not is_running(child), "the child to end")
    assert driver.leftovers() == []


def test_a_stop_that_only_sends_a_request_is_reported(tmp_path):
    driver = CommandDriver(
        parse_options("command", SOUND | {"teardown_acknowledged": "true"}), site_in(tmp_path)
    )
    assert driver.describe().treatments == (Treatment.TEARDOWN_ACKNOWLEDGED,)


def test_words_that_became_placeholders_later_keep_their_meaning(tmp_path):
    options = SOUND | {"exec": "printf '%s|' {source} {target} ${rootfs} {command}"}
    driver = CommandDriver(CommandOptions(**options), site_in(tmp_path))
    assert driver.exec("n", "x").output == b"{source}|{target}|${rootfs}|x|"
    assert not driver.takes_images


def test_prepare_is_given_the_unpacked_image_and_so_no_start_is_cold(tmp_path, empty_library):
    images = [
        add_small_image(empty_library, lambda layer, n=n: layer.add_bytes("which", b"%d" % n)) for n in (1, 2)
    ]
    driver = command_driver(tmp_path)
    prepare = f"sh -c 'cat $1/which >> {tmp_path}/prepared' - {{rootfs}}"
    driver = CommandDriver(driver.options.model_copy(update={"prepare": prepare}), driver.site)
    outcome = probe(driver, {"warm": {"rounds": 2}, "cold": {"rounds": 2}}, images)
    assert ((tmp_path / "prepared").read_text(), outcome.errors) == ("12", set())
    assert [each.case.scenario for each in outcome.of_kind(NotSupported)] == ["cold"]

    # Cold cases go first only for a backend that can use the head start.
    other = process_driver(tmp_path / "other")
    other.why_not, other.drop_cache = lambda ability: None, lambda: None
    outcome = probe({"a": driver, "b": other}, {"warm": {"rounds": 1}, "cold": {"rounds": 1}}, images[:1])
    assert [each.text[:4] for each in outcome.of_kind(RoundBegun)] == ["warm", "cold"]

    empty_library.remove(images[0].name)
    driver.close()
    assert len(list((tmp_path / "site/roots").iterdir())) == 1


@pytest.mark.parametrize("scenario", [{"warm": {}}, {"steady": {"rates": [10], "window_seconds": 0.1}}])
def test_a_timeout_shows_the_tools_last_output(tmp_path, scenario):
    driver = command_driver(tmp_path, start="echo waiting for a node; sleep 600")
    [(name, settings)] = scenario.items()
    outcome = probe(driver, {name: settings | {"rounds": 1, "deadline_seconds": 1}}, warm_up=0)
    assert outcome.errors == {"no answer within the deadline of 1 s; its last output was: waiting for a node"}
