"""What forms, and the refusals of forms, need."""

from urllib.parse import quote

from django import template
from django.urls import reverse
from django.utils.html import format_html

from dashboard.repeated_forms import FORM_ID
from measurements.credentials import new_credential

register = template.Library()


@register.simple_tag
def form_id() -> str:
    """Belongs in each form whose view is `stored_once`."""
    return format_html('<input type="hidden" name="{}" value="{}">', FORM_ID, new_credential())


@register.simple_tag(takes_context=True)
def sign_in_url(context: template.Context) -> str:
    """Leads back to this page. The address of a POST may be no page, so there it leads back to the form."""
    request = context.get("request")
    back = getattr(request, "path", "/")
    if request and request.method == "POST":
        site, form_page = request.build_absolute_uri("/"), request.headers.get("Referer", "")
        back = "/" + form_page.removeprefix(site) if form_page.startswith(site) else "/"
    return f"{reverse('admin:login')}?next={quote(back)}"
