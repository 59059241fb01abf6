"""Signs the local user in by a link that only someone with a shell on this installation can make."""

from datetime import timedelta

from django.contrib import messages
from django.contrib.auth import login, update_session_auth_hash
from django.contrib.auth.decorators import login_required
from django.contrib.auth.forms import SetPasswordForm
from django.contrib.auth.hashers import make_password
from django.contrib.auth.models import User
from django.core import signing
from django.db import transaction
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.urls import path, reverse
from django.utils import timezone
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt, csrf_protect

from dashboard.repeated_forms import has_receipt, keep_receipt
from measurements.errors import InputError

LOCAL_USER = "envtax"
# Long enough to come back to the terminal after a first run, short enough that an old log is harmless.
LINK_LIFETIME = timedelta(hours=1)
_SALT = "envtax.sign-in"
_LINK_USED = "signed-in-by-link"


def sign_in_path() -> str:
    """A link that works once. The account has no password until its user sets one."""
    user, _ = User.objects.get_or_create(
        username=LOCAL_USER,
        defaults={"is_staff": True, "is_superuser": True, "password": make_password(None)},
    )
    if not user.is_active:
        raise InputError(f"the account {LOCAL_USER!r} is disabled; sign in at /admin/ with another account")
    return reverse("sign-in", args=[signing.dumps(_state(user), salt=_SALT)])


def _state(user: User) -> list[str]:
    """Signing in moves `last_login`, which spends every link made before."""
    return [str(user.pk), str(user.last_login)]


def _user_of(token: str, request: HttpRequest) -> User | None:
    try:
        state = signing.loads(token, salt=_SALT, max_age=LINK_LIFETIME)
    except signing.BadSignature:
        return None
    user = User.objects.select_for_update().filter(pk=state[0], is_active=True).first()
    # A double click drops the first reply. Only that browser can send the same form, with its CSRF token.
    return user if user and (_state(user) == state or has_receipt(request)) else None


def _came_by_link(request: HttpRequest) -> bool:
    since_link: float = timezone.now().timestamp() - request.session.get(_LINK_USED, 0)
    return since_link <= LINK_LIFETIME.total_seconds()


@never_cache
@csrf_exempt
@transaction.atomic
def sign_in(request: HttpRequest, token: str) -> HttpResponse:
    user = _user_of(token, request)
    # A second click that has the first one's cookies. Signing in has outdated its CSRF token.
    if user is None and request.method == "POST" and _came_by_link(request):
        return redirect("set-password")
    return _use_link(request, user)


@csrf_protect
def _use_link(request: HttpRequest, user: User | None) -> HttpResponse:
    # Signing in by password from the refusal below leads back here.
    if user is None and request.user.is_staff and request.method != "POST":
        messages.info(request, f"That link no longer works, but you are signed in as {request.user}.")
        return redirect("runs")
    if user is None:
        return render(request, "sign_in/spent.html", status=403)
    # Only a POST spends the link, so a terminal or a chat program that previews it does not.
    if request.method != "POST":
        return render(request, "sign_in/confirm.html", {"account": user})
    keep_receipt(request)
    login(request, user)
    request.session[_LINK_USED] = timezone.now().timestamp()
    return redirect("set-password")


@never_cache
@login_required
def set_password(request: HttpRequest) -> HttpResponse:
    """Asks for no old password, so it is open only just after signing in by a link."""
    if not _came_by_link(request) or not isinstance(request.user, User):
        return redirect("admin:password_change")
    form = SetPasswordForm(request.user, request.POST if request.method == "POST" else None)
    if form.is_valid():
        update_session_auth_hash(request, form.save())
        del request.session[_LINK_USED]
        messages.success(request, f"Password saved. From now on you can sign in as {request.user}.")
        return redirect("runs")
    return render(request, "sign_in/password.html", {"form": form})


urlpatterns = [
    path("sign-in/password/", set_password, name="set-password"),
    path("sign-in/<str:token>/", sign_in, name="sign-in"),
]
