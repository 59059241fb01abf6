"""Encrypts backends' keys at rest, with a key derived from the installation's SECRET_KEY."""

import json
from base64 import urlsafe_b64encode

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.conf import settings
from django.utils.crypto import salted_hmac

from measurements.errors import InputError


def _cipher() -> MultiFernet:
    secrets = [settings.SECRET_KEY, *settings.SECRET_KEY_FALLBACKS]
    keys = [salted_hmac("envtax.backend-secrets", "", secret, algorithm="sha256") for secret in secrets]
    return MultiFernet([Fernet(urlsafe_b64encode(key.digest())) for key in keys])


def encrypt(secrets: dict[str, str]) -> str:
    return _cipher().encrypt(json.dumps(secrets).encode()).decode() if secrets else ""


def decrypt(token: str) -> dict[str, str]:
    try:
        return dict(json.loads(_cipher().decrypt(token))) if token else {}
    except InvalidToken:
        raise InputError(
            "its stored key was encrypted under another SECRET_KEY; enter the key again"
        ) from None
