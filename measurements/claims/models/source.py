import re
from urllib.parse import quote

from django.core.exceptions import ValidationError
from django.core.validators import MinValueValidator, RegexValidator, URLValidator
from django.db import models
from simple_history.models import HistoricalRecords

from measurements.claims.models.claim import Claim


class Source(models.Model):
    """Where a claim was made, or where somebody else reported on it."""

    class Kind(models.TextChoices):
        DOCUMENT = "document", "a document or thread"
        FILE = "file", "a file and line at a commit"
        COMMAND = "command", "a command with its output"

    class Role(models.TextChoices):
        CLAIM = "claim", "makes the claim"
        REPORT = "report", "another report"

    class Read(models.TextChoices):
        PRIMARY = "primary", "read in the publisher's own paper, repository or thread"
        TRANSCRIBED = "transcribed", "read in a third party's transcription, without its figures"
        SECONDARY = "secondary", "known from others' digests; the original was not read"

    claim = models.ForeignKey(Claim, models.CASCADE, related_name="sources")
    role = models.CharField(max_length=10, choices=Role, default=Role.CLAIM)
    kind = models.CharField(max_length=10, choices=Kind, default=Kind.DOCUMENT)
    title = models.CharField(max_length=200)
    read = models.CharField("how it was read", max_length=12, choices=Read)
    url = models.CharField(
        "address",
        max_length=500,
        blank=True,
        validators=[URLValidator(schemes=["http", "https"])],
        help_text="The URL of the document, or of the repository that contains the file.",
    )
    section = models.CharField(max_length=100, blank=True)
    says = models.TextField(
        "what it says", blank=True, help_text="In your own words. Required for another report."
    )
    commit = models.CharField(
        max_length=64,
        blank=True,
        validators=[
            RegexValidator(r"\A[0-9a-f]{7,64}\Z", "Give a commit hash, because a branch or tag can move.")
        ],
    )
    path = models.CharField(max_length=300, blank=True)
    line = models.PositiveIntegerField(null=True, blank=True, validators=[MinValueValidator(1)])
    command = models.TextField(blank=True, help_text="Shown as text. envtax never runs it.")
    output = models.TextField(blank=True)

    history = HistoricalRecords()

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        faults = {
            name: f"Required for {self.get_kind_display()}."
            for name in _NEEDED.get(self.kind, ())
            if not getattr(self, name)
        }
        if self.role == self.Role.REPORT and not self.says:
            faults["says"] = "Required for another report."
        if faults:
            raise ValidationError(faults)

    @property
    def link(self) -> str:
        """Blank unless it is a web address, so that a row that skipped validation cannot carry a script."""
        if not self.url.lower().startswith(("http://", "https://")):
            return ""
        if self.kind == self.Kind.FILE:
            return (
                f"{_repository_of(self.url)}/blob/{self.commit}/{quote(self.path.lstrip('/'))}#L{self.line}"
            )
        return self.url


def _repository_of(url: str) -> str:
    """A curator may paste the address of the file itself, of its folder, or for cloning."""
    url = re.split("[?#]", url)[0]
    url = re.sub(r"//raw\.githubusercontent\.com(/[^/]+/[^/]+).*", r"//github.com\1", url)
    url = re.sub(r"(//[^/]+/[^/]+/.+?)(/-)?/(blob|tree|blame|raw)/.*", r"\1", url)
    return url.rstrip("/").removesuffix(".git")


_NEEDED: dict[str, tuple[str, ...]] = {
    Source.Kind.DOCUMENT: ("url",),
    Source.Kind.FILE: ("url", "commit", "path", "line"),
    Source.Kind.COMMAND: ("command", "output"),
}
