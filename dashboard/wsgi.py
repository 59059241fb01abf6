"""For a WSGI server other than `envtax web`."""

import os

from django.core.wsgi import get_wsgi_application
from django.db import connection

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dashboard.settings")

application = get_wsgi_application()

from workers.runs.masking import hide_known_secrets  # noqa: E402 - needs Django set up

hide_known_secrets()
connection.close()  # the server may fork next
