"""A submission's life: proposed, decided, and perhaps corrected or withdrawn."""

from django.db import IntegrityError, transaction
from django.db.models import Q

from measurements.credentials import digest_of, new_credential
from measurements.encryption import decrypt, encrypt
from measurements.errors import InputError
from measurements.models import Backend, Participant, Run, Submission
from workers.runs.backends import save_backend
from workers.runs.requests import cancel
from workers.submissions.proposals import (
    Proposal,
    checked_options,
    require_free_name,
    require_submittable,
    results_under,
)

Status = Submission.Status

# What staff approve, besides the driver and its options. All but the suite is shown to the public.
_DESCRIPTION = ("name", "system", "cpus", "memory_mb", "hardware", "suite")


@transaction.atomic
def submit(proposal: Proposal, by_staff: bool = False) -> str:
    """Returns the secret of the private link, which is not stored."""
    secret = new_credential()
    _describe(Submission(link_digest=digest_of(secret)), proposal, by_staff, forget_secrets=False)
    return secret


def find_submission(secret: str) -> Submission | None:
    return Submission.objects.filter(link_digest=digest_of(secret)).select_related("backend", "run").first()


@transaction.atomic
def correct(
    submission: Submission, proposal: Proposal, by_staff: bool = False, forget_secrets: bool = False
) -> None:
    """Any change but one to the key or the contact needs a new approval."""
    _describe(_locked(submission), proposal, by_staff, forget_secrets)


@transaction.atomic
def approve(submission: Submission, reason: str = "") -> None:
    """Also restarts one with no results. Refused if `submission` has changed since staff saw it."""
    current = _locked(submission, unchanged=True)
    current.reason = reason
    if current.status == Status.PENDING:
        _admit(current, trusted=False)
    elif current.can_try_again(by_staff=True):
        _check_again(current)
    else:
        raise InputError(f"it is not waiting for approval; its status is: {current.get_status_display()}")


@transaction.atomic
def decline(submission: Submission, reason: str) -> None:
    current = _locked(submission, unchanged=True)
    _retire(current)
    current.reason = reason
    _move(current, Status.DECLINED)


@transaction.atomic
def withdraw(submission: Submission) -> None:
    current = _locked(submission)
    _retire(current)
    current.contact, current.options = "", {}
    _move(current, Status.WITHDRAWN)


@transaction.atomic
def try_again(submission: Submission, by_staff: bool = False) -> None:
    current = _locked(submission)
    if current.can_try_again(by_staff):
        _check_again(current)
    elif current.was_stopped_by_staff and not by_staff:
        raise InputError("staff stopped its run, so only staff can start it again")


def _locked(submission: Submission, unchanged: bool = False) -> Submission:
    current = Submission.objects.select_for_update().filter(pk=submission.pk).first()
    if current is None or current.status == Status.WITHDRAWN:
        raise InputError("the submission was withdrawn")
    if unchanged and current.revision != submission.revision:
        raise InputError("the submission has changed meanwhile; review it again")
    return current


def _describe(submission: Submission, proposal: Proposal, by_staff: bool, forget_secrets: bool) -> None:
    require_free_name(proposal.name, submission)
    backend = submission.backend
    require_submittable(proposal.driver, by_staff)
    shown, secrets = checked_options(proposal.driver, proposal.options, submission, forget_secrets)
    submission.contact = proposal.contact
    same = all(getattr(submission, field) == getattr(proposal, field) for field in _DESCRIPTION)
    stored = backend or submission
    same_server = (stored.driver, stored.options) == (proposal.driver, shown)
    if backend and same and same_server:
        Backend.objects.filter(pk=backend.pk).update(encrypted_secrets=encrypt(secrets))
        typed = (proposal.options.get(name) not in (None, "", shown.get(name)) for name in secrets)
        is_new_key = forget_secrets or any(typed)
        may_check = by_staff or not submission.was_stopped_by_staff
        if may_check and (is_new_key or submission.can_try_again(by_staff)):
            _check_again(submission)
        else:
            submission.save()
        return
    same_access = same_server and bool(secrets) == submission.has_secret
    _retire(submission, may_finish=same_access and proposal.name == submission.approved_name)
    for field in (*_DESCRIPTION, "driver"):
        setattr(submission, field, getattr(proposal, field))
    submission.options, submission.encrypted_secrets, submission.reason = shown, encrypt(secrets), ""
    if by_staff:
        _admit(submission, trusted=True)
    else:
        _move(submission, Status.PENDING)


def _admit(submission: Submission, trusted: bool) -> None:
    require_free_name(submission.name, submission)
    backend = Backend(
        name=submission.name,
        driver=submission.driver,
        system=submission.system,
        hardware=submission.declared_hardware,
        trusted=trusted,
    )
    try:
        save_backend(backend, {**submission.options, **decrypt(submission.encrypted_secrets)})
    except IntegrityError:
        raise InputError(f"the name {submission.name!r} was taken just now") from None
    _follow_renaming(submission.approved_name, backend.name)
    # The key has one home, so whoever removes the backend removes the key.
    submission.backend, submission.approved_name, submission.encrypted_secrets = backend, backend.name, ""
    _move(submission, Status.APPROVED)


def _follow_renaming(old: str, new: str) -> None:
    """Results keep the name that they were measured under, which claims and links rely on."""
    if old and old != new:
        results_under(old).update(renamed_to=new)


def _retire(submission: Submission, may_finish: bool = False) -> None:
    """Delete the key, and the backend with any attestation. Results stay.

    With `may_finish`, a run that is measuring it beside other backends is not cancelled.
    """
    submission.encrypted_secrets = ""
    # By name, since a run may have outlasted the backend that an earlier correction deleted.
    ours = Q(backend=submission.backend_id or 0) | Q(backend=None, name=submission.approved_name)
    for participant in Participant.objects.filter(ours, run__status__in=Run.ACTIVE):
        run = participant.run
        # A queued run of several backends goes on without this one. A running one holds its key.
        if run.participants.count() == 1 or (run.status == Run.Status.RUNNING and not may_finish):
            cancel(run)
    if backend := submission.backend:
        submission.backend = None
        backend.delete()


def _check_again(submission: Submission) -> None:
    _move(submission, Status.APPROVED, keep_run=submission.keeps_its_run)


def _move(submission: Submission, status: Submission.Status, keep_run: bool = False) -> None:
    """Start afresh in `status`. A check in progress sees the new revision, and stops."""
    submission.status = status
    submission.revision += 1
    submission.findings, submission.problem, submission.remedy = [], "", ""
    submission.claimed_by, submission.claimed_at = "", None
    if not keep_run:
        submission.run, submission.runs_queued = None, 0
    submission.save()
