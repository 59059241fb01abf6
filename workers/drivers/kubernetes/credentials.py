"""A kubeconfig's credentials, renewed apart from the requests that use them."""

import threading
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

from kubernetes import client
from kubernetes.config.dateutil import parse_rfc3339
from kubernetes.config.exec_provider import ExecProvider
from kubernetes.config.kube_config import FileOrData, KubeConfigLoader, KubeConfigMerger

from workers.drivers.contract import DriverError
from workers.host.errors import one_line

# A plug-in may hand back its cached token until that has expired.
SHORTEST_RENEWAL_SECONDS = 1


class Credentials(KubeConfigLoader):
    """The client's own loader runs a plug-in inside timed requests, and goes on as anonymous if it fails."""

    # The client declares no types for these.
    _user: Any
    _cluster: Any
    _get_base_path: Callable[[str | None], str]
    _load_authentication: Callable[[], None]
    load_and_set: Callable[[client.Configuration], None]

    def __init__(self, file: str, context: str) -> None:
        if (merged := KubeConfigMerger(file).config) is None:
            raise DriverError(f"{file} is missing or empty")
        super().__init__(merged, context or None, config_base_path=None)  # type: ignore[no-untyped-call]
        self.expiry: datetime | None = None
        self._failure = ""
        self._closed = threading.Event()
        self.settings = client.Configuration()
        self.load_and_set(self.settings)
        self.settings.refresh_api_key_hook = self._before_request  # type: ignore[assignment]
        threading.Thread(target=self._keep_renewing, daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _before_request(self, _: client.Configuration) -> None:
        if self._failure and self.expiry and self.expiry <= datetime.now(UTC):
            raise DriverError(f"the kubeconfig's token has expired: {self._failure}")

    def _keep_renewing(self) -> None:
        """Halfway to each expiry. Only a token, since a connection pool keeps its first certificate."""
        while self.expiry and self.settings.api_key:
            seconds_left = (self.expiry - datetime.now(UTC)).total_seconds()
            if self._closed.wait(max(seconds_left / 2, SHORTEST_RENEWAL_SECONDS)):
                return
            try:
                self._load_authentication()
            except Exception as error:  # the token that we have may last until a later attempt works
                self._failure = str(error)
            else:
                self.settings.api_key["BearerToken"], self._failure = self.token, ""

    def _load_from_exec_plugin(self) -> bool:
        if "exec" not in self._user:
            return False
        plug_in = ExecProvider(self._user["exec"], self._get_base_path(self._cluster.path), self._cluster)
        try:
            self._accept(plug_in.run())
        except Exception as error:
            # On a terminal a plug-in prints its own error, and the client trips over not having read it.
            cause = "see its output" if isinstance(error, AttributeError) else one_line(error)
            raise DriverError(f"the credential plug-in `{plug_in.args[0]}` failed: {cause}") from None
        return True

    def _accept(self, status: dict[str, Any]) -> None:
        certificate = ("clientCertificateData", "clientKeyData")
        if status.get("token"):
            self.token = f"Bearer {status['token']}"
        elif all(map(status.get, certificate)):
            self.cert_file, self.key_file = (
                FileOrData(status, None, key, base64_file_content=False).as_file() for key in certificate
            )
        else:
            raise DriverError("it gave neither a token nor a certificate with its key")
        expiry = status.get("expirationTimestamp")
        self.expiry = parse_rfc3339(expiry) if expiry else None
