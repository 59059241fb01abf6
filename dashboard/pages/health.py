import logging

from django.http import HttpRequest, JsonResponse
from django.urls import path
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_safe

from dashboard.installation.health import broker_problem, database_problem

logger = logging.getLogger(__name__)


@require_safe
@never_cache
def healthz(request: HttpRequest) -> JsonResponse:
    problems = {"database": database_problem(), "broker": broker_problem()}
    for part, problem in problems.items():
        if problem:  # it can name hosts and users, so only the log has it
            logger.warning("The %s does not answer: %s", part, problem)
    states = {part: "down" if problem else "ok" for part, problem in problems.items()}
    return JsonResponse(states, status=503 if any(problems.values()) else 200)


urlpatterns = [path("healthz", healthz, name="healthz")]
