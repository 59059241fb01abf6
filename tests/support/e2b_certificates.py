"""A private certificate authority for the test E2B server."""

import ssl
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

PEM = serialization.Encoding.PEM


class Authority:
    """`file` holds its certificate, for SSL_CERT_FILE. The extensions are those that Python 3.13 requires."""

    def __init__(self, folder):
        self._folder = folder
        self._key = ec.generate_private_key(ec.SECP256R1())
        signs_certificates = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        self.file = folder / "authority.pem"
        self.file.write_bytes(
            self._sign("Test authority", self._key, x509.BasicConstraints(True, None), signs_certificates)
        )

    def server_context(self, *names):
        """For a server at 127.0.0.1 that also goes by `names`."""
        key = ec.generate_private_key(ec.SECP256R1())
        known_as = [x509.IPAddress(ip_address("127.0.0.1")), *map(x509.DNSName, names)]
        private = key.private_bytes(PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        path = self._folder / "server.pem"
        path.write_bytes(private + self._sign("Test server", key, x509.SubjectAlternativeName(known_as)))
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(path)
        return context

    def _sign(self, subject, key, *extensions):
        now, day = datetime.now(UTC), timedelta(days=1)
        issuer, name = (x509.Name.from_rfc4514_string(f"CN={each}") for each in ("Test authority", subject))
        serial = x509.random_serial_number()
        builder = x509.CertificateBuilder(issuer, name, key.public_key(), serial, now - day, now + day)
        for extension in extensions:
            builder = builder.add_extension(extension, critical=True)
        for identifier in (
            x509.SubjectKeyIdentifier.from_public_key(key.public_key()),
            x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key()),
        ):
            builder = builder.add_extension(identifier, critical=False)
        return builder.sign(self._key, hashes.SHA256()).public_bytes(PEM)
