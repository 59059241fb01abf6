"""Random secrets that we hand out once, and later know by their digest alone."""

import hashlib
import secrets


def new_credential() -> str:
    return secrets.token_hex(24)


def digest_of(credential: str) -> str:
    # 192 random bits cannot be guessed, so a slow or salted hash would add nothing.
    return hashlib.sha256(credential.encode(errors="replace")).hexdigest()
