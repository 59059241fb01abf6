"""Turns an image's `USER` into numbers, by the image's own /etc/passwd and /etc/group, as Docker does."""

import re
import stat
import tarfile

from measurements.errors import InputError
from workers.images.image import User

# Docker's limit.
LARGEST_ID = 2**31 - 1
# Far more than any real /etc/passwd holds.
MOST_TABLE_BYTES = 4 * 1024 * 1024

PROOF_FOLDER = "ENVTAX_PROOF_FOLDER"
"""Set in an image whose user cannot write to its WORKDIR. It names the folder for the probe's own files."""

_NUMBER = re.compile(r"[0-9]{1,10}")


def resolve_user(text: str, passwd: str, group: str) -> tuple[User, str]:
    """The user, and its home folder. `text` is USER or USER:GROUP, each a name or a number."""
    user_text, _, group_text = text.partition(":")
    groups = _rows(group, 3)
    accounts = [row for row in _rows(passwd, 6) if _NUMBER.fullmatch(row[3])]
    uid, account = _find(user_text or "0", accounts, "/etc/passwd")
    gid, others = int(account[3]) if account else 0, []
    if group_text:
        gid, _ = _find(group_text, groups, "/etc/group")
    elif account:
        others = [int(row[2]) for row in groups if account[0] in "".join(row[3:4]).split(",")]
    if max(uid, gid, *others) > LARGEST_ID:
        raise InputError(f"has an ID over {LARGEST_ID}")
    return User(text, uid, gid, tuple(sorted({gid, *others}))), (account and account[5]) or "/"


def may_write(user: User, folder: tarfile.TarInfo) -> bool:
    shift = 6 if folder.uid == user.uid else 3 if folder.gid in user.groups else 0
    needed = stat.S_IWOTH | stat.S_IXOTH
    return user.uid == 0 or folder.mode >> shift & needed == needed


def _rows(table: str, least_fields: int) -> list[list[str]]:
    rows = (line.strip().split(":") for line in table.split("\n") if "\0" not in line)
    return [row for row in rows if len(row) >= least_fields and _NUMBER.fullmatch(row[2])]


def _find(text: str, rows: list[list[str]], path: str) -> tuple[int, list[str] | None]:
    """A number needs no row."""
    if _NUMBER.fullmatch(text):
        return int(text), next((row for row in rows if int(row[2]) == int(text)), None)
    if row := next((row for row in rows if row[0] == text), None):
        return int(row[2]), row
    if text == "root":
        return 0, None
    raise InputError(f"names {text[:100]!r}, which is not in the image's {path}")
