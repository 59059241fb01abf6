"""Limits on how often one client may submit, sign in, or use a token."""

import math
from dataclasses import dataclass
from datetime import timedelta
from http import HTTPStatus
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import F
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render
from django.utils import timezone
from django.utils.crypto import salted_hmac
from django.utils.deprecation import MiddlewareMixin

from measurements.models import Allowance

# One subscriber is given at least this much of IPv6, and can send from any address in it.
IPV6_CLIENT_PREFIX = 64


class TooOften(Exception):
    def __init__(self, what: str, seconds: int) -> None:
        super().__init__(f"Too many {what}. Try again in {math.ceil(seconds / 60)} min.")
        self.headers = {"Retry-After": str(seconds)}


@dataclass(frozen=True)
class RateLimit:
    what: str
    times: int
    period: timedelta
    """Counted from a client's first use."""

    def spend(self, client: str) -> None:
        """Raises `TooOften`. Call it outside any transaction that may be rolled back."""
        now = timezone.now()
        key = salted_hmac(self.what, client, algorithm="sha256").hexdigest()
        Allowance.objects.filter(ends_at__lte=now).delete()
        with transaction.atomic():
            allowance, _ = Allowance.objects.select_for_update().get_or_create(
                key=key, defaults={"ends_at": now + self.period}
            )
            if not Allowance.objects.filter(key=key, used__lt=self.times).update(used=F("used") + 1):
                raise TooOften(self.what, math.ceil((allowance.ends_at - now).total_seconds()))


# Each is more than honest use needs, and too little to guess a password or bury staff and workers.
SIGN_INS = RateLimit("sign-ins", 10, timedelta(minutes=10))
SUBMISSIONS = RateLimit("submissions and corrections", 10, timedelta(hours=1))
QUEUED_RUNS = RateLimit("queued runs", 20, timedelta(hours=1))
UPLOADS = RateLimit("uploads", 120, timedelta(hours=1))


def client_address(request: HttpRequest) -> str:
    """Each of our proxies appends its peer to X-Forwarded-For. Whatever comes before, the client wrote."""
    forwarded = request.headers.get("X-Forwarded-For", "").split(",")
    peer: str = request.META.get("REMOTE_ADDR", "")
    proxies = settings.ENVTAX_PROXIES
    try:
        address = ip_address(forwarded[-proxies].strip() if 0 < proxies <= len(forwarded) else peer)
    except ValueError:
        return peer
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), IPV6_CLIENT_PREFIX), strict=False))
    return str(address)


class SignInLimit(MiddlewareMixin):
    def process_view(self, request: HttpRequest, *view: Any) -> HttpResponse | None:
        match = request.resolver_match
        if request.method == "POST" and match and match.view_name in ("admin:login", "sign-in"):
            try:
                SIGN_INS.spend(client_address(request))
            except TooOften as refusal:
                page = render(request, "429.html", {"refusal": refusal})
                return HttpResponse(
                    page.content, status=HTTPStatus.TOO_MANY_REQUESTS, headers=refusal.headers
                )
        return None
