"""What anybody may read."""

from collections.abc import Callable, Container, Iterable
from http import HTTPStatus
from typing import Annotated, Any
from uuid import UUID

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from ninja import Field, Query, Router, Schema
from ninja.errors import HttpError
from ninja.responses import codes_4xx
from pydantic import AfterValidator

from dashboard.api.job_tax import JobTaxReply
from dashboard.api.schemas import BackendReply, BoardReply, Page, Refusal, RunReply, SeriesReply, TaxesReply
from dashboard.pages.claims import redirect_former_slug
from measurements.answers import Question, ask, plan_asked, results_for
from measurements.answers.asked import Asked
from measurements.claims.ledger import Ledger, LedgerClaim, entry_of, ledger, with_parts
from measurements.claims.models import Claim
from measurements.formats.checks import MAX_INTEGER, Text, one_of
from measurements.jobs.models import Job
from measurements.models import Backend, Run, Series
from measurements.recorded.messages import masked_messages
from measurements.samples import CASE_FIELDS, SAMPLE_FIELDS, SUMMARY_METRICS, Origin, Sample
from measurements.selection.choosing import require_some

# A summary is tens of kilobytes, and a sample a few hundred bytes.
MOST_ITEMS = 100
MOST_SAMPLES = 5000

Metric = Annotated[str, AfterValidator(lambda metric: one_of("metric", metric, SUMMARY_METRICS))]
# As an enum it would share its name in the OpenAPI document with a sample's status.
RunStatus = Annotated[str, AfterValidator(lambda status: one_of("status", status, Run.Status.values))]

OF_A_TAX = tuple(Question.model_fields)
OF_A_RUNS_TAX = tuple(name for name in OF_A_TAX if name not in ("run", "board", "section"))
OF_THE_BOARD = ("backend", "section", "board", *CASE_FIELDS)

router = Router(tags=["Read"])


def replies(success: Any, status: int = HTTPStatus.OK) -> dict[Any, Any]:
    return {int(status): success, codes_4xx: Refusal}


class Paging(Schema):
    limit: int = Field(25, ge=1, le=MOST_ITEMS)
    offset: int = Field(0, ge=0, le=MAX_INTEGER)

    def page(self, rows: QuerySet[Any, Any], reply: Callable[[Any], object]) -> dict[str, object]:
        return {
            "count": rows.count(),
            "items": list(map(reply, rows[self.offset : self.offset + self.limit])),
        }


class RunQuery(Paging):
    backend: Text | None = None
    status: RunStatus | None = Field(None, description=f"One of {', '.join(Run.Status.values)}.")
    origin: Origin | None = None


class SeriesQuery(Paging):
    backend: Text | None = None
    scenario: Text | None = None


class SampleQuery(Paging):
    limit: int = Field(1000, ge=1, le=MOST_SAMPLES)
    metric: Text | None = None


class MetricQuery(Schema):
    metric: Metric = Field("startup", description="The metric to rank by.")


def parameters(names: Iterable[str], of: type[Asked] = Question, /, **descriptions: str) -> dict[str, object]:
    """Describes the question's fields. The question reads them itself, so it refuses as it does anywhere."""
    schemas = of.model_json_schema()["properties"]
    described = {name: schemas[name] | {"description": text} for name, text in descriptions.items()}
    return {
        "parameters": [
            {"in": "query", "name": name, "required": False, "schema": described.get(name, schemas[name])}
            for name in names
        ]
    }


def _question(request: HttpRequest, names: Container[str], **fixed: str) -> Question:
    given = {name: values for name, values in request.GET.lists() if name.replace("-", "_") in names}
    return Question.parse(given | fixed)


def _tax(question: Question) -> TaxesReply | JobTaxReply:
    if plan := plan_asked(question, Job.objects.published()):
        return JobTaxReply.of(plan)
    return TaxesReply.of(ask(question, Job.objects.published()))


def _given(**lookups: object) -> dict[str, object]:
    return {name: value for name, value in lookups.items() if value is not None}


@router.get("/backends", response=replies(Page[BackendReply]))
def list_backends(request: HttpRequest, query: Query[Paging]) -> object:
    """The backends that can be measured here."""
    return query.page(Backend.objects.all(), BackendReply.of)


@router.get("/runs", response=replies(Page[RunReply]))
def list_runs(request: HttpRequest, query: Query[RunQuery]) -> object:
    """Runs with their conditions and backends, newest first."""
    wanted = _given(participants__name=query.backend, status=query.status, origin=query.origin)
    runs = (
        Run.objects.filter(**wanted).order_by("-created_at", "id").prefetch_related("participants__backend")
    )
    return query.page(runs, RunReply.of)


@router.get("/runs/{run_id}", response=replies(RunReply))
def get_run(request: HttpRequest, run_id: UUID) -> RunReply:
    """One run. Poll it to follow its progress."""
    return RunReply.of(get_object_or_404(Run, pk=run_id))


@router.get("/runs/{run_id}/summaries", response=replies(Page[SeriesReply]))
def list_summaries(request: HttpRequest, run_id: UUID, query: Query[SeriesQuery]) -> object:
    """The summary of each backend in each case. Times are in milliseconds, and null is "not measured"."""
    wanted = _given(participant__name=query.backend, scenario=query.scenario)
    series = Series.objects.filter(participant__run=get_object_or_404(Run, pk=run_id), **wanted)
    return query.page(
        series.select_related("participant"),
        lambda each: SeriesReply.taken_from(each, backend=each.participant.name),
    )


@router.get("/runs/{run_id}/series/{series_id}/samples", response=replies(Page[Sample]))
def list_samples(request: HttpRequest, run_id: UUID, series_id: int, query: Query[SampleQuery]) -> object:
    """The samples behind one summary, by trial. The status is 410 if the run was pruned."""
    run = get_object_or_404(Run, pk=run_id)
    series = get_object_or_404(Series.objects.only("pk"), participant__run=run, pk=series_id)
    if run.pruned_at:
        raise HttpError(HTTPStatus.GONE, f"run {run} was pruned, and has only its summaries")
    samples = series.samples.filter(**_given(metric=query.metric)).order_by("trial", "id")
    return query.page(samples.values(*SAMPLE_FIELDS), masked_messages)


@router.get(
    "/runs/{run_id}/tax", response=replies(TaxesReply | JobTaxReply), openapi_extra=parameters(OF_A_RUNS_TAX)
)
def get_tax(request: HttpRequest, run_id: UUID) -> TaxesReply | JobTaxReply:
    """Each backend's environment tax in one run, as `envtax tax --run` gives it. Shares are fractions."""
    return _tax(_question(request, OF_A_RUNS_TAX, run=get_object_or_404(Run, pk=run_id).pk.hex))


@router.get("/tax", response=replies(TaxesReply | JobTaxReply), openapi_extra=parameters(OF_A_TAX))
def get_board_tax(request: HttpRequest) -> TaxesReply | JobTaxReply:
    """Each backend's environment tax from its latest result, as `envtax tax` gives it."""
    return _tax(_question(request, OF_A_TAX))


@router.get(
    "/board",
    response=replies(BoardReply),
    openapi_extra=parameters(OF_THE_BOARD, scenario="Default: `warm`, or else the first that was measured."),
)
def get_board(request: HttpRequest, query: Query[MetricQuery]) -> BoardReply:
    """Each backend's latest usable result in one case, with its rank."""
    asked = _question(request, OF_THE_BOARD)
    results = require_some(results_for(asked), asked.source)
    return BoardReply.of(results, results.usual_case(asked.selection), query.metric)


@router.get("/claims", response=replies(Ledger))
def list_claims(request: HttpRequest) -> Ledger:
    """Every published claim with its verdict, figures, sources and evidence, and every retraction."""
    return ledger()


@router.get("/claims/{slug:slug}", response=replies(LedgerClaim) | {301: None})
def get_claim(request: HttpRequest, slug: str) -> LedgerClaim | HttpResponse:
    """One published claim. The status is 410 if it was retracted, and 301 if its slug has changed."""
    claim = with_parts(Claim.objects.public()).filter(slug=slug).first()
    if claim is None:
        return redirect_former_slug("api:get_claim", slug)
    if claim.status == Claim.Status.RETRACTED:
        raise HttpError(HTTPStatus.GONE, f"claim {slug} was retracted: {' '.join(claim.retraction.split())}")
    return entry_of(claim)
