"""A form that is sent twice, as by a double click, is stored once, and both requests get the same reply."""

import json
from base64 import urlsafe_b64encode
from collections.abc import Callable
from datetime import timedelta
from functools import wraps
from typing import Any

from cryptography.fernet import Fernet
from django.contrib import messages
from django.db import transaction
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils import timezone
from django.utils.crypto import salted_hmac

from measurements.models import FormReceipt

FORM_ID = "form_id"
"""A hidden field that is new each time a form is shown. A request without it is never taken for a repeat."""

# Also covers somebody who lost the reply, and reloads the page once the network is back.
RECEIPT_LIFETIME = timedelta(minutes=10)

View = Callable[..., HttpResponse]


class Confirmation(HttpResponse):
    """The reply to a stored form, where a redirect will not do."""


def stored_once(view: View) -> View:
    """For a view that answers a stored form with a redirect or a `Confirmation`. It runs in a transaction."""

    @wraps(view)
    def guarded(request: HttpRequest, *args: Any, **kwargs: Any) -> HttpResponse:
        if not request.POST.get(FORM_ID):
            return view(request, *args, **kwargs)
        now = timezone.now()
        # A reply may hold a private link or a token, which the database alone must not give away.
        cipher = Fernet(urlsafe_b64encode(_digest(request, "reply")))
        FormReceipt.objects.filter(ends_at__lte=now).delete()
        with transaction.atomic():
            # The unique key makes the second of two requests wait here until the first has ended.
            receipt, is_new = FormReceipt.objects.get_or_create(
                key=_digest(request, "key").hex(), defaults={"ends_at": now + RECEIPT_LIFETIME}
            )
            if not is_new:
                return _repeat(request, **json.loads(cipher.decrypt(receipt.encrypted_reply)))
            response = view(request, *args, **kwargs)
            if isinstance(response, HttpResponseRedirect | Confirmation):
                reply = {"location": response.get("Location"), "page": response.text}
                receipt.encrypted_reply = cipher.encrypt(json.dumps(reply).encode()).decode()
                receipt.save()
            else:
                receipt.delete()
        return response

    return guarded


def keep_receipt(request: HttpRequest) -> None:
    """For a view that answers a repeat itself, because its reply sets a cookie."""
    FormReceipt.objects.update_or_create(
        key=_digest(request, "key").hex(), defaults={"ends_at": timezone.now() + RECEIPT_LIFETIME}
    )


def has_receipt(request: HttpRequest) -> bool:
    receipts = FormReceipt.objects.filter(key=_digest(request, "key").hex(), ends_at__gt=timezone.now())
    return bool(request.POST.get(FORM_ID)) and receipts.exists()


def _digest(request: HttpRequest, purpose: str) -> bytes:
    """Covers every field: somebody who goes back and changes one means a second thing."""
    sent = json.dumps([request.user.pk, request.get_full_path(), sorted(request.POST.lists())])
    return salted_hmac(f"envtax.form-receipt.{purpose}", sent, algorithm="sha256").digest()


def _repeat(request: HttpRequest, location: str | None, page: str) -> HttpResponse:
    if location is None:
        return Confirmation(page)
    messages.info(request, "This form was sent more than once, and was saved only once.")
    return HttpResponseRedirect(location)
