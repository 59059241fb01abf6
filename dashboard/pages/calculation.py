"""From an address to a table of taxes, for the calculator, its CSV and the report."""

from django.http import HttpRequest

from dashboard.pages.choice_form import TaxChoiceForm
from dashboard.pages.workload_form import WorkloadForm
from dashboard.presentation.tax.decision import Decision
from measurements.jobs.models import Job
from measurements.selection.basis import auto_case, choose_basis
from measurements.selection.cases import NoSuchCase
from measurements.selection.replayed import replayed_results
from measurements.selection.results import Results
from measurements.selection.taxes import Taxes
from measurements.tax import Fleet


class Calculation:
    """`taxes` is None where a value is wrong, or nothing was measured that gives a tax."""

    def __init__(self, request: HttpRequest) -> None:
        self.choice = TaxChoiceForm(request.GET, "tax")
        self.choice.is_valid()
        self.query = self.choice.query
        self.jobs = Job.objects.seen_by(request.user)
        self.replayed = self._replayed()
        self.results = self.choice.results = self.replayed or self.choice.results
        self.workload = WorkloadForm(self.query, self.jobs, [each.name for each in self.results.backends])
        self.taxes = self._taxes() if not self.errors and self.results.cases else None

    @property
    def errors(self) -> list[str]:
        forms = (self.choice, self.workload)
        return [f"{name}: {text}" for form in forms for name, texts in form.errors.items() for text in texts]

    def decision(self, *, with_defaults: bool) -> Decision | None:
        """Only the calculator assumes GPUs and a price, since it shows them in fields that can be changed."""
        if not self.taxes:
            return None
        values = self.workload.cleaned_data
        gpus, price, per_minute = (
            values[name] if with_defaults or self.query.get(name) else None
            for name in ("gpus", "price", "per_minute")
        )
        fleet = Fleet(values["gpus"], price) if gpus or price is not None else None
        return Decision(self.taxes, values["current"], fleet, per_minute, self.workload.named_job)

    def _replayed(self) -> Results | None:
        """A job's replay takes the board's place, unless the address names other results."""
        query = self.query
        if not query.get("job") or self.choice.selection or any(map(query.get, ("run", "board", "section"))):
            return None
        if not ((form := WorkloadForm(query, self.jobs)).is_valid() and form.named_job):
            return None
        names = self.choice.results.names
        return replayed_results(
            form.named_job, names, form.cleaned_data["current"], form.workload.profile.cold_share
        )

    def _taxes(self) -> Taxes | None:
        results, selection, workload = self.results, self.choice.selection, self.workload.workload
        if not selection and not auto_case(results, selection):
            return None
        try:
            case = choose_basis(
                results, selection, workload, auto=self.choice.is_auto, choose_case=Results.usual_case
            )
        except NoSuchCase as error:
            self.choice.refuse(error)
            return None
        return Taxes(results, case, workload.under(case))
