"""An image's USER: how it is read, and that each backend runs as it or is marked."""

import os

import pytest

from measurements.errors import InputError
from measurements.recorded.conditions import Treatment
from tests.drivers.test_conformance import BACKENDS
from tests.support.agents import both_scenarios, first_lines
from tests.support.archives import add_layers, busybox_layer, file, folder, saved_files, symlink, tar, tar_of
from workers.drivers.contract import User
from workers.images.library import Library

ACCOUNTS = tar(
    file("etc/real", b"root:x:0:0::/root:/bin/sh\r\n# note\nbroken\nagent:x:1200:1300::/home/agent:/bin/sh"),
    symlink("etc/passwd", "/etc/real"),
    file("etc/group", b"agents:x:1300:\nstaff:x:50:other,agent\nagentless:x:60:agents\n"),
    folder("mine", uid=1200),
    folder("ours", 0o775, gid=50),
)
IN_TMP = "ENVTAX_PROOF_FOLDER=/tmp"


@pytest.mark.parametrize(
    ("name", "ids", "home"),
    [
        ("agent", (1200, 1300, (50, 1300)), "/home/agent"),
        ("1200", (1200, 1300, (50, 1300)), "/home/agent"),
        ("agent:staff", (1200, 50, (50,)), "/home/agent"),
        ("77", (77, 0, (0,)), "/"),
        ("77:88", (77, 88, (88,)), "/"),
    ],
)
def test_it_is_resolved_in_the_image(empty_library, name, ids, home):
    image = add_layers(empty_library, ACCOUNTS, User=name)
    assert image.user == User(name, *ids)
    assert f"HOME={home}" in image.env
    assert empty_library.with_changed_top_layer(image, "token").user == image.user


def test_root_leaves_the_digest_as_it_was(empty_library):
    names = [None, "", "root", "0:0", "root:root"]
    images = [add_layers(empty_library, ACCOUNTS, name=f"i{n}", User=name) for n, name in enumerate(names)]
    assert {(image.digest, image.user) for image in images} == {(images[0].digest, None)}


@pytest.mark.parametrize(
    ("workdir", "elsewhere"), [("/mine", False), ("/ours", False), ("/new", True), ("/", True)]
)
def test_proofs_move_only_from_a_folder_that_the_user_cannot_write(empty_library, workdir, elsewhere):
    image = add_layers(empty_library, ACCOUNTS, User="agent", WorkingDir=workdir, Env=["HOME=/given"])
    assert image.env[1:] == ("HOME=/given", *[IN_TMP] * elsewhere)


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("nobody", "'nobody', which is not in the image's /etc/passwd"),
        ("agent:wheel", "'wheel', which is not in the image's /etc/group"),
        ("4294967295", "an ID over 2147483647"),
    ],
)
def test_an_unknown_one_is_refused(empty_library, name, cause):
    with pytest.raises(InputError, match=f"USER .*{cause}; choose another with --user"):
        add_layers(empty_library, ACCOUNTS, User=name)


def test_the_command_can_replace_it(command, settings, tmp_path):
    settings.IMAGE_LIBRARY = tmp_path / "library"
    (tmp_path / "task.tar").write_bytes(tar_of(saved_files(ACCOUNTS, User="agent")))
    command("image", "add", "task", tmp_path / "task.tar", "--user", "root")
    assert Library(settings.IMAGE_LIBRARY).find("task").user is None


@pytest.mark.slow
@pytest.mark.parametrize("backend", BACKENDS)
def test_a_backend_runs_as_the_user_or_is_marked(backend, run_agent, empty_library):
    image = add_layers(empty_library, busybox_layer(), ACCOUNTS, User="agent", WorkingDir="/new")
    steps = [
        "exec 2>/dev/null; echo $(id -u) $(id -g) $(id -G | tr ' ' '\\n' | sort -n) $HOME",
        "true 2>/dev/null > here || echo refused; cd /mine",
        "echo $PWD > made && true > /dev/stderr && cat made",
    ]
    has_own_image = backend in ("process", "command", "e2b")
    scenarios = both_scenarios(
        steps=steps[:1] if has_own_image else steps, verifier="true", reward="any", carry_over=True
    )
    outcome = run_agent(backend, image, {"episode": scenarios["episode"]})
    printed, is_marked = (
        first_lines(outcome.samples("step")),
        Treatment.USER_IGNORED in outcome.facts.treatments,
    )
    assert outcome.errors == set()
    if has_own_image:
        assert (is_marked, outcome.facts.own_image) == (False, True)
    elif backend in ("weenv-style", "bubblewrap", "apptainer") or (backend == "eager" and os.geteuid() != 0):
        assert (printed[0][:4], is_marked) == ("0 0 ", True)
    else:
        assert (printed, is_marked) == (["1200 1300 50 1300 /home/agent", "refused", "/mine"], False)


@pytest.mark.slow
@pytest.mark.parametrize(("backend", "ignores"), [("weenv-style", True), ("dsec-style", False)])
def test_rollouts_do_the_same(backend, ignores, run_agent, empty_library):
    image = add_layers(empty_library, busybox_layer(), ACCOUNTS, User="agent", WorkingDir="/new")
    scenarios = both_scenarios(steps=["id -u 2>/dev/null"], verifier="true", reward="any", carry_over=True)
    outcome = run_agent(backend, image, {"rollouts": scenarios["rollouts"]})
    assert (outcome.errors, first_lines(outcome.samples("step"))) == (set(), ["0" if ignores else "1200"])
    assert (Treatment.USER_IGNORED in outcome.facts.treatments) == ignores
