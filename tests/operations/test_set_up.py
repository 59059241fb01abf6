"""scripts/set-up with the real apt and dpkg, on a root and a repository that the test makes."""

import hashlib
import os
import pty
import subprocess
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow

SET_UP = Path(__file__).parents[2] / "scripts/set-up"
PACKAGES = {
    "their-engine": "",
    "our-engine": "Conflicts: their-engine\n",
    "our-plug-in": "Depends: our-engine\n",
    "tool": "Depends: tool-library\n",
    "tool-library": "",
    "rival-tool": "Conflicts: tool\n",
    "other-tool": "",
    "broken": "Depends: nowhere\n",
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder, index = tmp_path_factory.mktemp("repository"), []
    for name, relations in PACKAGES.items():
        control = (
            f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: -\nDescription: -\n{relations}"
        )
        (folder / name / "DEBIAN").mkdir(parents=True)
        (folder / name / "DEBIAN/control").write_text(control)
        subprocess.run(
            ["dpkg-deb", "--nocheck", "--build", name], cwd=folder, check=True, capture_output=True
        )
        built = (folder / f"{name}.deb").read_bytes()
        digest = hashlib.sha256(built).hexdigest()
        index.append(f"{control}Filename: ./{name}.deb\nSize: {len(built)}\nSHA256: {digest}\n")
    (folder / "Packages").write_text("\n".join(index))
    return folder


class Machine:
    """It has `their-engine`, and has never updated its package lists."""

    def __init__(self, root, repository):
        self.root = root
        database = root / "var/lib/dpkg"
        for folder in ("bin", "etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/cache/apt", "var/log/apt"):
            (root / folder).mkdir(parents=True)
        for folder in (database, root / "var/lib/apt/lists"):
            folder.mkdir(parents=True)
        (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] file:{repository} ./\n")
        dpkg = [f"--root={root}", f"--log={root}/dpkg.log", "--force-not-root", "--force-bad-path"]
        options = "".join(f'DPkg::Options:: "{option}";\n' for option in dpkg)
        (root / "apt.conf").write_text(
            f'Dir "{root}/";\nDir::State::status "{database}/status";\nAPT::Sandbox::User "root";\n{options}'
        )
        self._environment = os.environ | {
            "APT_CONFIG": str(root / "apt.conf"),
            "DPKG_ADMINDIR": str(database),
            "PATH": f"{root}/bin:{os.environ['PATH']}",
        }
        self._output("dpkg", *dpkg, "--install", repository / "their-engine.deb")
        assert self.installed() == {"their-engine"}
        self.add_program("sudo", f'echo "$@" >>{root}/sudo.log; exec "$@"')

    def add_program(self, name, script):
        (self.root / "bin" / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.root / "bin" / name).chmod(0o755)

    def installed(self):
        lines = self._output("dpkg-query", "--show", "--showformat=${db:Status-Status} ${Package}\n")
        return {line.split()[1] for line in lines.splitlines() if line.startswith("installed")}

    def install(self, *packages, user=0, typed=None):
        """On a terminal if anything is `typed`. Returns the exit status, and what it said."""
        self.add_program("id", f"echo {user}")
        keyboard, terminal = pty.openpty()
        with os.fdopen(keyboard, "wb", buffering=0) as keys, os.fdopen(terminal, "rb") as screen:
            keys.write((typed or "").encode())
            done = subprocess.run(
                [
                    "bash",
                    "-euo",
                    "pipefail",
                    "-c",
                    f'source "{SET_UP}"; install_packages "$@"',
                    "-",
                    *packages,
                ],
                stdin=subprocess.DEVNULL if typed is None else screen,
                cwd=self.root,
                env=self._environment,
                capture_output=True,
                text=True,
                timeout=300,
            )
        return done.returncode, done.stderr

    def _output(self, *command):
        return subprocess.run(
            command, env=self._environment, check=True, capture_output=True, text=True
        ).stdout


@pytest.fixture
def machine(tmp_path, repository):
    return Machine(tmp_path, repository)


def test_root_without_a_terminal_installs_without_asking_and_only_once(machine):
    status, said = machine.install("tool", "other-tool")
    assert (status, "[y/N]" in said) == (0, False)
    assert machine.installed() == {"their-engine", "tool", "tool-library", "other-tool"}
    assert machine.install("tool", "other-tool") == (0, "")


def test_nothing_is_removed_and_what_does_not_conflict_is_installed(machine):
    status, said = machine.install("our-engine", "tool", "our-plug-in", "other-tool")
    assert machine.installed() == {"their-engine", "tool", "tool-library", "other-tool"}
    assert status == 1
    for name in ("our-engine", "our-plug-in"):
        assert f"skipping {name}: apt would remove their-engine" in said


# apt would take the second for a regular expression, which matches other-tool.
@pytest.mark.parametrize("impossible", ["absent", "other.tool", "nowhere", "broken", "rival-tool"])
def test_a_package_that_cannot_be_installed_does_not_stop_the_others(impossible, machine):
    status, said = machine.install("tool", impossible)
    assert (status, machine.installed()) == (1, {"their-engine", "tool", "tool-library"})
    assert f"skipping {impossible}: " in said


def test_a_package_that_was_skipped_is_tried_again(machine, repository):
    sources = machine.root / "etc/apt/sources.list"
    working = sources.read_text()
    sources.write_text(working.replace(str(repository), f"{repository}/gone"))
    status, said = machine.install("other-tool", typed="")
    assert (status, "[y/N]" in said) == (1, False)
    sources.write_text(working)
    assert machine.install("other-tool", typed="y\n")[0] == 0


def test_on_a_terminal_root_is_shown_all_that_will_be_installed_and_asked(machine):
    status, said = machine.install("tool", "absent", typed="y\n")
    before_the_answer = said.partition("[y/N]")[0]
    assert "will install: tool-library tool\n" in before_the_answer
    assert (status, "[y/N]" in said, "tool" in machine.installed()) == (1, True, True)


@pytest.mark.parametrize(("user", "typed"), [(0, "n\n"), (0, "\n"), (1000, "n\n"), (1000, "y\nn\n")])
def test_a_refusal_installs_nothing_and_is_asked_once(user, typed, machine):
    assert machine.install("tool", user=user, typed=typed)[0] == 1
    status, said = machine.install("tool", user=user, typed="y\ny\n")
    assert (status, machine.installed()) == (1, {"their-engine"})
    assert "[y/N]" not in said
    assert "delete .venv/declined" in said


def test_another_user_needs_a_terminal_and_their_own_consent_to_sudo(machine):
    status, said = machine.install("tool", user=1000)
    assert (status, (machine.root / "sudo.log").exists()) == (1, False)
    assert "sudo apt-get install --no-remove tool" in said
    machine.install("tool", "our-engine", user=1000, typed="y\ny\n")
    assert machine.installed() == {"their-engine", "tool", "tool-library"}
    assert "--no-remove" in (machine.root / "sudo.log").read_text()
