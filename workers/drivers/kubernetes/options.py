"""The `kubernetes` driver's options."""

from pathlib import Path
from typing import Annotated, Any, Self

import yaml
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from measurements.text import must
from workers.drivers._options import OwnImage, StoreAddress
from workers.drivers.contract import Options

ROLE = Path(__file__).with_name("role.yaml")
_Name = Annotated[
    str,
    Field(pattern=r"^$|^[a-z0-9]([a-z0-9.-]*[a-z0-9])?$"),
    must("be lower-case letters and digits, with . or - between them"),
]


class _Open(BaseModel):
    """Only the parts that envtax adds to are checked. The API server checks the rest."""

    model_config = ConfigDict(extra="allow")


class _Metadata(_Open):
    labels: dict[str, str] = {}


class _Container(_Open):
    resources: dict[str, dict[str, Any]] = {}


class _Spec(_Open):
    containers: list[_Container] = Field([_Container()], min_length=1)


class _Template(BaseModel):
    model_config = ConfigDict(extra="forbid")

    apiVersion: str = "v1"
    kind: str = "Pod"
    metadata: _Metadata = _Metadata()
    spec: _Spec = _Spec()


class KubernetesOptions(Options):
    kubeconfig: str = Field("", description="A kubeconfig file. The default is KUBECONFIG, as for kubectl.")
    context: str = Field("", description="A context in that file. The default is its current context.")
    namespace: _Name = Field(
        "",
        description="The namespace in which pods are created. The default is the context's.",
    )
    runtime_class: _Name = Field("", description="A RuntimeClass, such as gvisor.")
    pod_template: str = Field(
        "",
        max_length=100_000,
        description="A pod's `metadata` and `spec` as YAML text, for selectors, tolerations and secrets.",
    )
    store_address: StoreAddress = ""
    image: OwnImage = ""
    lifetime_seconds: int = Field(
        3600,
        ge=1,
        le=2**31 - 1,
        description="The cluster stops a pod after this many seconds, even if envtax has died.",
    )

    @property
    def template(self) -> dict[str, Any]:
        return _read_template(self.pod_template)

    @field_validator("pod_template")
    @classmethod
    def _is_a_pod(cls, text: str) -> str:
        _read_template(text)
        return text

    @model_validator(mode="after")
    def _has_an_image(self) -> Self:
        if bool(self.store_address) == bool(self.image):
            raise ValueError(
                "give either `store_address`, so that nodes can pull the run's image, or `image`"
            )
        return self


def _read_template(text: str) -> dict[str, Any]:
    try:
        found = yaml.safe_load(text) or {}
    except (yaml.YAMLError, RecursionError) as error:
        raise ValueError(f"is not valid YAML: {' '.join(str(error).split())}") from None
    if not isinstance(found, dict):
        raise ValueError("must be the text of a pod, not the name of a file; give the file's contents")
    try:
        return _Template.model_validate(found).model_dump(mode="json")
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"]))
        said = "belongs under `metadata` or `spec`" if fault["type"] == "extra_forbidden" else fault["msg"]
        raise ValueError(f"{place}: {said}") from None
