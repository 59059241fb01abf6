from typing import Any

from django.core.validators import MaxValueValidator, MinValueValidator, RegexValidator
from django.db import models

from measurements.encryption import decrypt, encrypt
from measurements.formats.checks import NAME_PATTERN, NAME_RULE
from measurements.models.fields import MessageField, MessagesField
from measurements.recorded.check_results import ISOLATION
from measurements.recorded.isolation import Isolation

NAME_LENGTH = 100
# Far past any real price, and small enough that every product can be printed.
MOST_PRICE = 1_000_000

validate_name = RegexValidator(NAME_PATTERN, NAME_RULE)


class Backend(models.Model):
    """A named driver with its options: the thing that is compared."""

    name = models.CharField(max_length=NAME_LENGTH, unique=True, validators=[validate_name])
    driver = models.CharField(max_length=100)
    options = models.JSONField(default=dict, blank=True, help_text="The driver’s options, except secrets.")
    encrypted_secrets = models.TextField(blank=True, editable=False)
    built_in = models.BooleanField(default=False, editable=False)
    trusted = models.BooleanField(
        default=True,
        help_text="Turn this off for a visitor’s backend, so that it can reach only public addresses.",
    )
    system = models.CharField(
        max_length=100, blank=True, help_text="The sandbox system that it connects to, such as AgentENV."
    )
    attested = models.BooleanField(
        default=False, help_text="Staff have confirmed that this backend really is the named system."
    )
    hardware = models.CharField(
        max_length=200,
        blank=True,
        help_text="The hardware that a remote backend runs on, according to its owner.",
    )
    isolation = models.CharField(
        max_length=20,
        blank=True,
        db_default="",
        choices=[(each.value, each.value) for each in Isolation],
        help_text="Optional. Recommendations use it where envtax cannot find the isolation out itself.",
    )
    sandbox_price = models.FloatField(
        "price per sandbox-hour",
        null=True,
        blank=True,
        validators=[MinValueValidator(0), MaxValueValidator(MOST_PRICE)],
        help_text="Optional. Use the currency of your GPU price. Savings take this cost into account.",
    )
    created_at = models.DateTimeField(auto_now_add=True)

    checked_at = models.DateTimeField(null=True, editable=False)
    problem = MessageField(blank=True, editable=False, help_text="Why it failed its last check.")
    remedy = MessageField(blank=True, editable=False)
    # Every run and `doctor` rewrite `problem`, but they only ask whether the backend can start.
    conformance_problem = MessageField(
        blank=True, db_default="", editable=False, help_text="Why it failed its last `backend check`."
    )
    findings = MessagesField(
        default=list, blank=True, editable=False, help_text="The findings of its last `backend check`."
    )
    images_checked = models.JSONField(
        default=list, blank=True, editable=False, help_text="A check has started these, so they are not cold."
    )

    class Meta:
        ordering = ["id"]

    def __str__(self) -> str:
        return self.name

    @property
    def lacks_isolation(self) -> bool:
        if self.driver == "process" or self.isolation == Isolation.NONE:
            return True
        return any((each["name"], each["result"]) == (ISOLATION, "warning") for each in self.findings)

    def set_options(self, shown: dict[str, Any], secrets: dict[str, str]) -> None:
        self.options = shown
        self.encrypted_secrets = encrypt(secrets)

    def options_with_secrets(self) -> dict[str, Any]:
        return {**self.options, **decrypt(self.encrypted_secrets)}
