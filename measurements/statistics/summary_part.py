from pydantic import BaseModel, ConfigDict


class SummaryPart(BaseModel):
    """A part of a summary: it never changes, and it survives JSON."""

    model_config = ConfigDict(frozen=True)
