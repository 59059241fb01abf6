"""The machine that QEMU presents, and whether KVM or the emulator runs it."""

import os
import re
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from workers.drivers.contract import DriverError
from workers.drivers.reference.microvm.kernel import GuestKernel
from workers.drivers.reference.microvm.processes import QEMU, ProcessGroup

KVM_DEVICE = Path("/dev/kvm")
KVM_TRIAL_SECONDS = 3  # a working KVM needs well under one; a broken one hangs
UNBOOTABLE_MEMORY_MB = 2048  # at exactly this size, Debian 13's QEMU corrupts a kernel as it loads it

# x86-64-v2, which current distributions and wheels assume. Wider vectors only slow the emulator.
_EMULATED_CPU = "qemu64,+ssse3,+sse4.1,+sse4.2,+popcnt,+rdrand"
_KERNEL_OPTIONS = "console=ttyS0 quiet panic=-1 reboot=t gpt no_timer_check psi=0 lsm=capability"
# An emulated CPU does not speculate, and translates a program again for each address that it is loaded at.
_EMULATED_KERNEL_OPTIONS = "mitigations=off norandmaps"


@dataclass(frozen=True, slots=True)
class Hardware:
    cpus: int
    memory_mb: int
    kvm: bool

    def __post_init__(self) -> None:
        if self.memory_mb == UNBOOTABLE_MEMORY_MB:
            object.__setattr__(self, "memory_mb", self.memory_mb - 1)

    def arguments(self) -> list[str]:
        """Linux finds no virtio devices on a microvm without ACPI. The console is standard output."""
        accelerator, cpu = ("kvm", "host") if self.kvm else ("tcg", _EMULATED_CPU)
        return [
            *("-nodefaults", "-no-user-config", "-no-reboot", "-display", "none", "-serial", "stdio"),
            *("-machine", "microvm,acpi=on,rtc=on", "-accel", accelerator, "-cpu", cpu),
            *("-smp", str(self.cpus), "-m", f"{self.memory_mb}M"),
        ]

    def kernel_options(self) -> str:
        if self.kvm:
            return _KERNEL_OPTIONS
        # An emulated guest reads the host's time-stamp counter, and misjudges its rate on a busy host.
        # Linux shows twice that rate, in MHz, as BogoMIPS.
        megahertz = round(float(host_cpu("bogomips")) / 2)
        return f"{_KERNEL_OPTIONS} tsc_early_khz={megahertz * 1000} tsc=reliable {_EMULATED_KERNEL_OPTIONS}"


def host_cpu(field: str) -> str:
    found = re.search(rf"^{field}\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    if found is None:
        raise DriverError(f"/proc/cpuinfo does not give the CPU's {field}")
    return found[1]


def qemu_version() -> str:
    said = subprocess.run([QEMU, "--version"], capture_output=True, text=True, check=True).stdout
    return said.partition("\n")[0].removeprefix("QEMU emulator version ")


def kvm_works(kernel: GuestKernel, group: ProcessGroup) -> bool:
    """Under nested virtualisation the device can open and still run no guest, so boot one.

    Only a success is kept, until the host restarts or QEMU changes. A failure may be due to a busy host.
    """
    if not os.access(KVM_DEVICE, os.R_OK | os.W_OK):
        return False
    success = f"{Path('/proc/sys/kernel/random/boot_id').read_text()}{qemu_version()}\nworks"
    remembered = kernel.folder / "kvm"
    with suppress(FileNotFoundError):
        if remembered.read_text() == success:
            return True
    if works := boots(Hardware(cpus=1, memory_mb=256, kvm=True), kernel, group, KVM_TRIAL_SECONDS):
        with suppress(OSError):  # a read-only cache only costs the next run this trial
            remembered.write_text(success)
    return works


def boots(hardware: Hardware, kernel: GuestKernel, group: ProcessGroup, seconds: float) -> bool:
    """With no root file system, a kernel that has booted to its end says so and stops."""
    command = [
        QEMU,
        *hardware.arguments(),
        "-kernel",
        str(kernel.image),
        "-append",
        hardware.kernel_options(),
    ]
    with group.start(command, subprocess.PIPE) as qemu:
        try:
            return b"Unable to mount root fs" in qemu.communicate(timeout=seconds)[0]
        except subprocess.TimeoutExpired:
            return False
        finally:
            qemu.kill()
