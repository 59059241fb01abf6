"""How the broker's certificate is verified. Kombu alone checks nothing for Redis, and no name for AMQP."""

import ssl
from typing import Any
from urllib.parse import urlsplit

from measurements.errors import InputError

# Kombu hands a URL's `ssl_` options on as they are, which only Redis's client understands.
_AMQP_NAMES = {
    "ssl_ca_certs": "ca_certs",
    "ssl_cert_reqs": "cert_reqs",
    "ssl_certfile": "certfile",
    "ssl_keyfile": "keyfile",
    "ssl_check_hostname": "check_hostname",
}
_VERIFYING = {"ssl_cert_reqs": ssl.CERT_REQUIRED, "ssl_check_hostname": True}


def amqp_tls(url: str) -> dict[str, Any]:
    """Transport options, which Kombu lets override what it reads from the URL."""
    if not (stated := tls_options(url)):
        return {}
    if not stated.keys() <= _AMQP_NAMES.keys():
        raise InputError(
            f"CELERY_BROKER_URL accepts only these TLS options for AMQP: {', '.join(_AMQP_NAMES)}"
        )
    options = {_AMQP_NAMES[name]: value for name, value in stated.items()}
    if options.pop("check_hostname") and options["cert_reqs"] != ssl.CERT_NONE:
        options["server_hostname"] = urlsplit(url).hostname
    return {"ssl": options}


def tls_options(url: str) -> dict[str, Any]:
    """Celery's `broker_use_ssl` for Redis, and empty for a URL that asks for no TLS.

    A URL's own options replace it, and Redis's client then verifies by default.
    """
    from kombu.utils.url import parse_url  # the filesystem broker's users need not load it

    try:
        parts = parse_url(url)
    except KeyError:
        raise InputError(
            "CELERY_BROKER_URL has an ssl_cert_reqs other than required, optional or none"
        ) from None
    except TypeError:
        raise InputError("CELERY_BROKER_URL has both ssl and an ssl_ option; remove ssl") from None
    if parts["transport"] not in ("rediss", "amqps") and not parts.get("ssl"):
        return {}
    # Any value of a plain `?ssl=` switches TLS on.
    stated = parts["ssl"] if isinstance(parts.get("ssl"), dict) else {}
    if "ssl_ca_certs" in stated:
        try:
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(stated["ssl_ca_certs"])
        except OSError as error:
            cause = "it contains no PEM certificate" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(f"the ssl_ca_certs file of CELERY_BROKER_URL cannot be used: {cause}") from None
    return _VERIFYING | stated


def certificate_refusal(error: BaseException | None) -> str:
    """Why the certificate was refused, if that is what led to `error`. Otherwise a blank."""
    if isinstance(error, ssl.SSLCertVerificationError):
        cause = error.verify_message.removesuffix(".")
        return (
            f"its TLS certificate is not trusted: {cause}. In CELERY_BROKER_URL, use a host name that the "
            "certificate lists, and name any private authority with ?ssl_ca_certs=FILE"
        )
    return certificate_refusal(error.__cause__ or error.__context__) if error else ""
