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
from workers.drivers.reference.microvm.memory_limit import GROUP, GUARD, SET_LIMIT
from workers.drivers.reference.microvm.programs import await_change, become_user, needs_loader, waker
from workers.host.packages import install_remedy

TOOLS = "/dev/.envtax"
"""Ours, on a file system that is not the image's."""

READ_AHEAD_KB = 512  # Linux's 128 costs more trips out of the guest, each for half of one fetched chunk

SET_UP_SHELL = f"""trap 'exit 1' PIPE; limited() (echo 0 >{TOOLS}/{GROUP}/cgroup.procs; exec "$@")"""
"""The trap stops the guest if a command kills the relay of its output, where it would otherwise hang."""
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
mount -t tmpfs writes /writes
mkdir /writes/upper /writes/work
mount -t overlay -o lowerdir=$lower,upperdir=/writes/upper,workdir=/writes/work overlay /merged

mkdir -p /merged/proc /merged/sys /merged/dev /dev/pts /dev/shm {TOOLS}
[ -e /merged/tmp ] || [ -L /merged/tmp ] || mkdir -m 1777 /merged/tmp
cp /busybox /start /guard /await-change {TOOLS}
[ ! -e /become-user ] || cp /become-user {TOOLS}
ln -s /proc/self/fd /dev/fd
ln -s fd/0 /dev/stdin
ln -s fd/1 /dev/stdout
ln -s fd/2 /dev/stderr
mount -t devpts devpts /dev/pts
mount -t tmpfs shm /dev/shm
ip link set lo up
hostname sandbox

# switch_root deletes the programs here, so one that has not begun by then never would.
wait_until_it_runs() {{ until [ "$(tr -d '\\0' </proc/$!/cmdline)" = $1 ]; do sleep 0.01; done; }}

# The OOM killer spares the three processes that we start here.
echo -1000 >/proc/self/oom_score_adj
cd {TOOLS}
{SET_LIMIT}
until [ -e /dev/vport?p1 ] && [ -e /dev/vport?p2 ]; do sleep 0.01; done
setsid /waker 0<>$(echo /dev/vport?p2) >/dev/urandom &
wait_until_it_runs /waker
exec 3<>$(echo /dev/vport?p1)

# A port opens only once, so commands write to a pipe, which they can open again as /dev/stdout.
mkfifo -m 666 {TOOLS}/output
setsid /busybox cat <{TOOLS}/output >&3 &
exec <&3 >{TOOLS}/output 3>&-
wait_until_it_runs /busyboxcat
echo 0 >/proc/self/oom_score_adj
for folder in sys dev proc; do mount --move /$folder /merged/$folder; done
exec /busybox switch_root /merged {TOOLS}/busybox sh {TOOLS}/start
"""

AWAKE = b"\0"


def wake_message() -> bytes:
    """Gives a guest the host's time and random state of its own. The guest answers `AWAKE`."""
    return struct.pack("<qq", *divmod(time.time_ns(), 10**9)) + os.urandom(32)


def find_busybox() -> Path:
    found = shutil.which("busybox-static") or shutil.which("busybox")  # the first is SUSE's name
    if found is None or needs_loader(Path(found)):
        raise Unavailable("the guest needs a statically linked BusyBox", install_remedy("busybox-static"))
    return Path(found)


def initramfs(kernel: GuestKernel, image: Image) -> bytes:
    files = {module.name: module.read_bytes() for module in kernel.modules}
    files["busybox"] = find_busybox().read_bytes()
    files["waker"] = waker()
    files["await-change"] = await_change()
    files["guard"] = GUARD.encode()
    if image.user:
        files["become-user"] = become_user(image.user)
    files["image"] = f"layers={len(image.layers)}\n".encode()
    files["start"] = os.fsencode(_start_script(image))
    files["init"] = _INIT.encode()
    return archive_of(files)


def launcher_for(image: Image) -> str:
    """What commands are run through. The resident shell itself stays root, and outside their limit."""
    return f"limited {TOOLS}/become-user" if image.user else "limited"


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
