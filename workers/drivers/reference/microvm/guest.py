"""What runs inside the guest before any command: its initramfs, and the step that wakes a restored copy."""

import os
import shlex
import shutil
import stat
import struct
import time
from pathlib import Path

from workers.drivers.contract import Image, Unavailable
from workers.drivers.reference.microvm.kernel import GuestKernel
from workers.host.packages import install_remedy

TOOLS = "/dev/.envtax"
"""Ours, on a file system that is not the image's."""

READ_AHEAD_KB = 512  # Linux's 128 costs more trips out of the guest, each for half of one fetched chunk

END_WITH_OUTPUT = "trap 'exit 1' PIPE"
"""If a command kills the relay of its own output, the guest stops, where it would otherwise hang."""
FORGET_DISK = "echo 1 >/proc/sys/vm/drop_caches"

# Partitions 2n-1 and 2n of the disk hold the metadata and the data of layer n.
_INIT = f"""#!/busybox sh
set -e
/busybox mkdir /proc /sys /layers /writes /merged
/busybox mount -t proc proc /proc
# Only some builds of BusyBox run their own programs without links.
command -v insmod >/dev/null || {{ /busybox mkdir /bin; /busybox --install -s /bin; export PATH=/bin; }}
mount -t sysfs sys /sys
mount -t devtmpfs dev /dev
for module in /*.ko; do insmod $module; done
. /image

echo none >/sys/block/vda/queue/scheduler
echo {READ_AHEAD_KB} >/sys/block/vda/queue/read_ahead_kb

cd /layers
lower=
for layer in $(seq $layers); do
    mkdir $layer
    mount -t erofs -o ro,device=/dev/vda$((2 * layer)) /dev/vda$((2 * layer - 1)) $layer
    lower=$layer${{lower:+:$lower}}
done
mount -t tmpfs -o size=75% writes /writes
mkdir /writes/upper /writes/work
mount -t overlay -o lowerdir=$lower,upperdir=/writes/upper,workdir=/writes/work overlay /merged

mkdir -p /merged/proc /merged/sys /merged/dev /dev/pts /dev/shm {TOOLS}
[ -e /merged/tmp ] || [ -L /merged/tmp ] || mkdir -m 1777 /merged/tmp
cp /busybox /start {TOOLS}
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
ip link set lo up
hostname sandbox
until [ -e /dev/vport?p1 ] && [ -e /dev/vport?p2 ]; do sleep 0.01; done
setsid /waker 0<>$(echo /dev/vport?p2) >/dev/urandom &
exec 3<>$(echo /dev/vport?p1)

# A port opens only once, so commands write to a pipe, which they can open again as /dev/stdout.
mkfifo {TOOLS}/output
setsid /busybox cat <{TOOLS}/output >&3 &
exec <&3 >{TOOLS}/output 3>&-
for folder in sys dev proc; do mount --move /$folder /merged/$folder; done
exec /busybox switch_root /merged {TOOLS}/busybox sh {TOOLS}/start
"""

# Copies of one snapshot share the kernel's random state until it reseeds, up to a minute later. Only an
# ioctl forces that, BusyBox cannot send it, and users need no compiler: so here is the whole program.
# Descriptor 0 is a port to the host, and 1 is /dev/urandom.
_WAKER_CODE = bytes.fromhex(
    "31c0 31ff 4889e6 ba30000000 0f05"  # read(0, stack, 48): a timespec, then a seed
    "b8e3000000 0f05"  # clock_settime(CLOCK_REALTIME, stack)
    "b801000000 ffc7 0f05"  # write(1, stack, 48)
    "b810000000 be07520000 0f05"  # ioctl(1, RNDRESEEDCRNG)
    "890424"  # put its result on the stack
    "b801000000 31ff 4889e6 b201 0f05"  # write(0, stack, 1)
    "ebc3"  # jump back 61 bytes, to the start
)
AWAKE = b"\0"
_LOAD_ADDRESS = 0x400000
_ELF_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_ELF_SEGMENT = struct.Struct("<IIQQQQQQ")
_INTERPRETER_SEGMENT = 3


def wake_message() -> bytes:
    """Gives a guest the host's time and random state of its own. The guest answers `AWAKE`."""
    return struct.pack("<qq", *divmod(time.time_ns(), 10**9)) + os.urandom(32)


def find_busybox() -> Path:
    found = shutil.which("busybox-static") or shutil.which("busybox")  # the first is SUSE's name
    if found is None or _needs_loader(Path(found)):
        raise Unavailable("the guest needs a statically linked BusyBox", install_remedy("busybox-static"))
    return Path(found)


def initramfs(kernel: GuestKernel, image: Image) -> bytes:
    files = {module.name: module.read_bytes() for module in kernel.modules}
    files["busybox"] = find_busybox().read_bytes()
    files["waker"] = _program(_WAKER_CODE)
    files["image"] = f"layers={len(image.layers)}\n".encode()
    files["start"] = os.fsencode(_start_script(image))
    files["init"] = _INIT.encode()
    return archive_of(files)


def archive_of(files: dict[str, bytes]) -> bytes:
    """Executable files, in the format of an initramfs."""
    return b"".join(_cpio_entry(name, content) for name, content in (files | {"TRAILER!!!": b""}).items())


def _start_script(image: Image) -> str:
    """Becomes the resident shell. It is BusyBox's, so that no page of the image is held in a template."""
    busybox = f"{TOOLS}/busybox"
    shell = shlex.join([busybox, "env", "-i", "--", "HOME=/root", *image.env, busybox, "sh"])
    return f"cd -- {shlex.quote(image.workdir)} && exec {shell}\n"


def _cpio_entry(name: str, content: bytes) -> bytes:
    fields = (0, stat.S_IFREG | 0o755, 0, 0, 1, 0, len(content), 0, 0, 0, 0, len(name) + 1, 0)
    header = ("070701" + "".join(f"{field:08x}" for field in fields) + name + "\0").encode()
    return header + bytes(-len(header) % 4) + content + bytes(-len(content) % 4)


def _program(code: bytes) -> bytes:
    """An x86-64 executable of one segment, which starts at `code`."""
    start = _ELF_HEADER.size + _ELF_SEGMENT.size
    size = start + len(code)
    layout = (_ELF_HEADER.size, 0, 0, _ELF_HEADER.size, _ELF_SEGMENT.size, 1, 0, 0, 0)
    header = _ELF_HEADER.pack(b"\x7fELF\2\1\1", 2, 62, 1, _LOAD_ADDRESS + start, *layout)
    return header + _ELF_SEGMENT.pack(1, 5, 0, _LOAD_ADDRESS, _LOAD_ADDRESS, size, size, 4096) + code


def _needs_loader(program: Path) -> bool:
    with program.open("rb") as file:
        head = file.read(4096)
    header = _ELF_HEADER.unpack_from(head)
    first, count = header[5], header[10]
    segments = _ELF_SEGMENT.iter_unpack(head[first : first + count * _ELF_SEGMENT.size])
    return any(segment[0] == _INTERPRETER_SEGMENT for segment in segments)
