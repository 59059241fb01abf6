"""Says that a workload which starts from a job is assumed, and what the job gave it."""

from django.utils.text import get_text_list

from measurements.answers import Answer
from measurements.answers.job_workload import records_work


def job_note(answer: Answer) -> str:
    if not (job := answer.job):
        return ""
    audit = job.audit
    words = {
        "turns": "turns",
        "commands_per_turn": "commands per turn",
        "model_seconds": "model time (with requested sleeps)" if "sleep" in audit.seconds else "model time",
        "spread": "spread",
        "train_seconds": "training time",
        "rollouts": "rollouts per step",
    }
    unchosen = {name: text for name, text in words.items() if getattr(answer.question, name) is None}
    given = [text for name, text in unchosen.items() if name in audit.profile]
    given += ["the time of the commands"] * records_work(audit)
    missing = get_text_list([text for name, text in unchosen.items() if name not in audit.profile], "or")
    return (
        f"This is an assumed workload that starts from job {job.short_id}, not what that job paid."
        + f" The job gives {get_text_list(list(given), 'and')}." * bool(given)
        + f" It does not record {missing}." * bool(missing)
    )
