"""One namespace of a cluster's API. Replies stay plain JSON, since the client's models are slow to build."""

import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlencode

import urllib3
import websocket
from kubernetes import client
from kubernetes.stream.ws_client import create_websocket, get_websocket_url

from workers.drivers.contract import DriverError, Unavailable
from workers.drivers.kubernetes.credentials import Credentials
from workers.drivers.kubernetes.options import KubernetesOptions
from workers.drivers.kubernetes.pods import CONTAINER, Json
from workers.host.errors import first_cause, one_line

# To connect, and to answer. The probe keeps the real deadlines; these free a thread that it gave up on.
SECONDS = (10, 600)
# One for each watch, and one for a list.
SPARE_CONNECTIONS = 4


class Refused(DriverError):
    """The API server answered, and said no."""

    def __init__(self, status: int, body: str | bytes | None) -> None:
        said = body.decode(errors="replace") if isinstance(body, bytes) else body or ""
        with suppress(ValueError, KeyError, TypeError):
            said = json.loads(said)["message"]
        super().__init__(f"the API server says: {said or 'nothing'} (HTTP {status})")
        self.status = status


@contextmanager
def api_errors() -> Iterator[None]:
    try:
        yield
    except client.ApiException as error:
        if error.status:
            raise Refused(error.status, error.body) from None
        raise DriverError(f"the API server did not answer: {error.reason}") from None
    except websocket.WebSocketBadStatusException as error:
        raise Refused(error.status_code, error.resp_body) from None
    except (OSError, urllib3.exceptions.HTTPError, websocket.WebSocketException) as error:
        raise DriverError(f"the API server did not answer: {first_cause(error)}") from None


class Api:
    def __init__(self, options: KubernetesOptions, concurrency: int) -> None:
        file = os.path.expanduser(options.kubeconfig or os.environ.get("KUBECONFIG") or "~/.kube/config")  # noqa: PTH111
        try:
            self._credentials = Credentials(file, options.context)
        except Exception as error:  # a file, its YAML or a credential plug-in can fail in any way
            raise Unavailable(
                f"its kubeconfig cannot be used: {one_line(error)}", "correct `kubeconfig` or `context`"
            ) from None
        context = self._credentials.current_context["context"]
        self.namespace = options.namespace or context.get("namespace") or "default"
        self._settings = self._credentials.settings
        self._settings.retries = False
        self._settings.connection_pool_maxsize = 2 * concurrency + SPARE_CONNECTIONS
        self._client = client.ApiClient(self._settings)
        self._core = client.CoreV1Api(self._client)

    def version(self) -> str:
        return str(self._json(client.VersionApi(self._client).get_code)["gitVersion"])

    def create_pod(self, pod: Any) -> Json:
        return self._json(self._core.create_namespaced_pod, self.namespace, pod, field_validation="Strict")

    def delete_pod(self, name: str) -> Json | None:
        """None if there is no such pod."""
        try:
            return self._json(self._core.delete_namespaced_pod, name, self.namespace)
        except Refused as refusal:
            if refusal.status != 404:
                raise
        return None

    def pods(self, label_selector: str, **query: Any) -> urllib3.BaseHTTPResponse:
        """A list, or with `watch` a stream."""
        return self._open(
            self._core.list_namespaced_pod, self.namespace, label_selector=label_selector, **query
        )

    def pod_events(self, field_selector: str, **query: Any) -> urllib3.BaseHTTPResponse:
        selector = f"involvedObject.kind=Pod,{field_selector}"
        return self._open(self._core.list_namespaced_event, self.namespace, field_selector=selector, **query)

    def open_exec(self, pod: str, command: str, has_input: bool) -> websocket.WebSocket:
        """The client's own `stream` swaps a method of the shared client, so threads cannot use it."""
        query = {"container": CONTAINER, "command": ["sh", "-c", command], "stdout": 1, "stderr": 1}
        path = f"api/v1/namespaces/{self.namespace}/pods/{pod}/exec"
        url = f"{self._settings.host}/{path}?{urlencode(query | {'stdin': int(has_input)}, doseq=True)}"
        token = self._settings.auth_settings().get("BearerToken")
        headers = {token["key"]: token["value"]} if token else {}
        connection: websocket.WebSocket = create_websocket(self._settings, get_websocket_url(url), headers)
        return connection

    def close(self) -> None:
        self._credentials.close()
        self._client.close()

    def _json(self, call: Callable[..., Any], *arguments: Any, **query: Any) -> Json:
        with api_errors():
            reply: Json = self._open(call, *arguments, **query).json()
        return reply

    def _open(self, call: Callable[..., Any], *arguments: str, **query: Any) -> urllib3.BaseHTTPResponse:
        with api_errors():
            reply: urllib3.BaseHTTPResponse = call(
                *arguments, _preload_content=False, _request_timeout=SECONDS, **query
            )
            if reply.status >= 300:
                raise Refused(reply.status, reply.data)
        return reply
