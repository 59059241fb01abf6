"""Django and Celery settings. Everything that varies comes from the environment."""

from pathlib import Path

import django_stubs_ext
from django.http.request import split_domain_port
from platformdirs import user_data_path

from dashboard.installation import broker_tls, environment
from dashboard.installation.data_folder import open_data_folder, stored_secret
from workers.host.own_settings import setting

django_stubs_ext.monkeypatch()

ENVTAX_HOME = open_data_folder(Path(setting("ENVTAX_HOME") or user_data_path("envtax")))
IMAGE_LIBRARY = ENVTAX_HOME / "images"
ENVTAX_HOST = environment.host_name()
ENVTAX_ALLOWED_NETWORKS = environment.allowed_networks()

SECRET_KEY = setting("SECRET_KEY") or stored_secret(ENVTAX_HOME / "secret-key")
SECRET_KEY_FALLBACKS = environment.items("SECRET_KEY_FALLBACKS")
# Loopback stays, for a container's health check.
ALLOWED_HOSTS = [*environment.items("ALLOWED_HOSTS"), "localhost", "127.0.0.1", "[::1]"]

if _ADDRESS := environment.public_address():
    ALLOWED_HOSTS.insert(0, split_domain_port(_ADDRESS.netloc)[0])
    CSRF_TRUSTED_ORIGINS = [_ADDRESS.geturl()]
if _ADDRESS and _ADDRESS.scheme == "https":
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = True
    SECURE_SSL_HOST = _ADDRESS.netloc
    SECURE_REDIRECT_EXEMPT = [r"^healthz$"]
    # A mistake wears off in a week, and browsers' lists preload no name for less than a year.
    SECURE_HSTS_SECONDS = 7 * 24 * 3600
    SECURE_HSTS_INCLUDE_SUBDOMAINS = SECURE_HSTS_PRELOAD = True
ENVTAX_PROXIES = environment.proxies(default=1 if _ADDRESS and _ADDRESS.scheme == "https" else 0)

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"dated": {"format": "%(asctime)s %(levelname)s %(name)s: %(message)s"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "dated", "level": "WARNING"}},
    "root": {"handlers": ["stderr"]},
    "loggers": {"django.request": {"level": "ERROR"}},  # a visitor's 404 is no fault of ours
}

INSTALLED_APPS = [
    "dashboard",
    "measurements",
    "measurements.claims",
    "measurements.jobs",
    "django.contrib.admin.apps.SimpleAdminConfig",  # urls.py loads our part, which no command needs
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "simple_history",
]

MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "simple_history.middleware.HistoryRequestMiddleware",
    "dashboard.rate_limits.SignInLimit",
]

# Rich tracebacks can print local variables, and those can hold keys.
DT_RICH_TRACEBACK_CONFIG = False

ROOT_URLCONF = "dashboard.urls"
WSGI_APPLICATION = "dashboard.wsgi.application"
LOGIN_URL = "admin:login"
LOGIN_REDIRECT_URL = LOGOUT_REDIRECT_URL = "runs"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
TIME_ZONE = "UTC"
USE_I18N = False

# A wheel carries these folders inside the package, where Django finds them by itself.
_CHECKOUT = Path(__file__).resolve().parent.parent
_IN_CHECKOUT = (_CHECKOUT / "manage.py").exists()

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_CHECKOUT / "templates"] if _IN_CHECKOUT else [],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_CHECKOUT / "static"] if _IN_CHECKOUT else []
STATICFILES_FINDERS = [
    "django.contrib.staticfiles.finders.FileSystemFinder",
    "django.contrib.staticfiles.finders.AppDirectoriesFinder",
    "dashboard.charts.plotly_finder.PlotlyFinder",
]
# Files are served from where they are installed, so there is no collecting step.
WHITENOISE_USE_FINDERS = True

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATABASES = {"default": environment.database(ENVTAX_HOME)}

CELERY_BROKER_URL = environment.broker_url()
# A run is timed in a process of its own, so a thread need only wait for it. The second serves short tasks.
CELERY_WORKER_POOL = "threads"
CELERY_WORKER_CONCURRENCY = 2
CELERY_WORKER_ENABLE_REMOTE_CONTROL = False
CELERY_BEAT_SCHEDULE = {
    "scheduled runs": {"task": "envtax.queue_scheduled_runs", "schedule": 20, "options": {"expires": 20}}
}
CELERY_TASK_IGNORE_RESULT = True
CELERY_WORKER_PREFETCH_MULTIPLIER = 1
CELERY_BROKER_CONNECTION_MAX_RETRIES = None
# A Redis with a full disk answers with errors, at which a worker would otherwise stop.
CELERY_BROKER_CHANNEL_ERROR_RETRY = True
CELERY_BROKER_TRANSPORT_OPTIONS: dict[str, object] = {}
if CELERY_BROKER_URL.startswith("redis"):
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "socket_connect_timeout": environment.TIMEOUT_SECONDS,
        "socket_timeout": environment.TIMEOUT_SECONDS,
        "socket_keepalive": True,
    }
    CELERY_BROKER_USE_SSL = broker_tls.tls_options(CELERY_BROKER_URL)
elif CELERY_BROKER_URL.startswith("amqp"):
    CELERY_BROKER_TRANSPORT_OPTIONS = broker_tls.amqp_tls(CELERY_BROKER_URL)
elif CELERY_BROKER_URL.startswith("filesystem:"):
    _MESSAGES = open_data_folder(ENVTAX_HOME / "broker" / "messages")
    CELERY_BROKER_TRANSPORT = "workers.filesystem_broker:Transport"
    CELERY_BROKER_TRANSPORT_OPTIONS = {
        "data_folder_in": str(_MESSAGES),
        "data_folder_out": str(_MESSAGES),
        "polling_interval": 0.2,
    }
