from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from measurements.encryption import decrypt, encrypt
from measurements.findings import ISOLATION

NAME_LENGTH = 100
# Far past any real price, and small enough that every product can be printed.
MOST_PRICE = 1_000_000

# "@" would be read as NAME@RUN, and a leading "-" as a flag.
validate_name = RegexValidator(
    r"\A[^-@\s\x00-\x1f\x7f]([^@\x00-\x1f\x7f]*[^@\s\x00-\x1f\x7f])?\Z",
    'A name has no "@" or control character, no space at either end, and does not start with "-".',
)


class Backend(models.Model):
    """A named driver with its options: the thing that is compared."""

    name = models.CharField(max_length=NAME_LENGTH, unique=True, validators=[validate_name])
    driver = models.CharField(max_length=100)
    options = models.JSONField(default=dict, blank=True, help_text="Without secrets.")
    encrypted_secrets = models.TextField(blank=True, editable=False)
    built_in = models.BooleanField(default=False, editable=False)
    trusted = models.BooleanField(
        default=True, help_text="Off for a visitor's backend, which may reach only public addresses."
    )
    system = models.CharField(max_length=100, blank=True, help_text="The system behind it, such as AgentENV.")
    attested = models.BooleanField(
        default=False, help_text="Staff vouch that this backend is that system itself."
    )
    hardware = models.CharField(
        max_length=200, blank=True, help_text="For a remote backend, as its owner declares it."
    )
    sandbox_price = models.FloatField(
        "price per sandbox-hour",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(MOST_PRICE)],
        help_text="Optional, in the currency of your GPU price. Savings take it into account.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    checked_at = models.DateTimeField(null=True, editable=False)
    problem = models.TextField(blank=True, editable=False, help_text="Why it failed its last check.")
    remedy = models.TextField(blank=True, editable=False)
    # Every run and `doctor` rewrite `problem`, but they only ask whether the backend can start.
    conformance_problem = models.TextField(
        blank=True, db_default="", editable=False, help_text="Why it failed its last `backend check`."
    )
    findings = models.JSONField(default=list, blank=True, editable=False, help_text="Of that check.")

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def lacks_isolation(self) -> bool:
        if self.driver == "process":
            return True
        return any((each["name"], each["result"]) == (ISOLATION, "warning") for each in self.findings)

    def set_options(self, shown: dict[str, Any], secrets: dict[str, str]) -> None:
        self.options = shown
        self.encrypted_secrets = encrypt(secrets)

    def options_with_secrets(self) -> dict[str, Any]:
        return {**self.options, **decrypt(self.encrypted_secrets)}
