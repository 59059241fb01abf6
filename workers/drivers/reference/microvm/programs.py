"""Programs for the guest, in machine code: BusyBox cannot do their work, and users need no compiler."""

import struct
from pathlib import Path

from workers.drivers.contract import User

# Copies of one snapshot share the kernel's random state until it reseeds, up to a minute later. Only an
# ioctl forces that. Descriptor 0 is a port to the host, and 1 is /dev/urandom.
_WAKER_CODE = bytes.fromhex(
    "31c0 31ff 4889e6 ba30000000 0f05"  # read(0, stack, 48): a timespec, then a seed
    "b8e3000000 0f05"  # clock_settime(CLOCK_REALTIME, stack)
    "b801000000 ffc7 0f05"  # write(1, stack, 48)
    "b810000000 be07520000 0f05"  # ioctl(1, RNDRESEEDCRNG)
    "890424"  # put its result on the stack
    "b801000000 31ff 4889e6 b201 0f05"  # write(0, stack, 1)
    "ebc3"  # jump back 61 bytes, to the start
)
_BECOME_USER_CODE = (
    "bf{count} 488d353d000000 b874000000 0f05"  # setgroups(count, the list that follows the code)
    "bf{gid} b86a000000 0f05"  # setgid(gid)
    "bf{uid} b869000000 0f05"  # setuid(uid)
    "488b0c24 488d742410 488b3e 488d54cc10 6a3b 58 0f05"  # execve(argv[1], argv + 1, envp)
    "6a7f 5f 6a3c 58 0f05"  # exit(127)
)
_AWAIT_CHANGE_CODE = bytes.fromhex(
    "31c0 31ff 4889e6 6a01 5a 0f05"  # read(0, stack, 1), from when a change counts
    "6a00 c644240402"  # put a pollfd on the stack: descriptor 0, POLLPRI
    "4889e7 6a01 5e 83caff 6a07 58 0f05"  # poll(stack, 1, -1)
    "31ff 6a3c 58 0f05"  # exit(0)
)
_LOAD_ADDRESS = 0x400000
_ELF_HEADER = struct.Struct("<16sHHIQQQIHHHHHH")
_ELF_SEGMENT = struct.Struct("<IIQQQQQQ")
_INTERPRETER_SEGMENT = 3


def waker() -> bytes:
    return _program(_WAKER_CODE)


def await_change() -> bytes:
    """It exits once the cgroup file that is its input has changed."""
    return _program(_AWAIT_CHANGE_CODE)


def become_user(user: User) -> bytes:
    """Run by root, it runs its arguments as `user`."""
    numbers = {"count": len(user.groups), "gid": user.gid, "uid": user.uid}
    code = _BECOME_USER_CODE.format_map({name: struct.pack("<I", n).hex() for name, n in numbers.items()})
    return _program(bytes.fromhex(code) + struct.pack(f"<{len(user.groups)}I", *user.groups))


def _program(code: bytes) -> bytes:
    """An x86-64 executable of one segment, which starts at `code`."""
    start = _ELF_HEADER.size + _ELF_SEGMENT.size
    size = start + len(code)
    layout = (_ELF_HEADER.size, 0, 0, _ELF_HEADER.size, _ELF_SEGMENT.size, 1, 0, 0, 0)
    header = _ELF_HEADER.pack(b"\x7fELF\2\1\1", 2, 62, 1, _LOAD_ADDRESS + start, *layout)
    return header + _ELF_SEGMENT.pack(1, 5, 0, _LOAD_ADDRESS, _LOAD_ADDRESS, size, size, 4096) + code


def needs_loader(program: Path) -> bool:
    with program.open("rb") as file:
        head = file.read(4096)
    header = _ELF_HEADER.unpack_from(head)
    first, count = header[5], header[10]
    segments = _ELF_SEGMENT.iter_unpack(head[first : first + count * _ELF_SEGMENT.size])
    return any(segment[0] == _INTERPRETER_SEGMENT for segment in segments)
