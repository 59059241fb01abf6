"""The marks that go with a result wherever it appears, so that nobody takes it for more than it is."""

from typing import NamedTuple

from measurements.models import Participant
from measurements.samples import Family, Origin


class Mark(NamedTuple):
    text: str
    meaning: str
    is_caveat: bool = False


MARKS = {
    mark.text: mark
    for mark in (
        Mark("reference", "Our own small implementation of a published mechanism, not the vendor’s system."),
        Mark("real", "A real system, reached through its own interface."),
        Mark("uploaded", "Measured elsewhere and sent by a token holder.", is_caveat=True),
        Mark("imported", "Read from a file, not measured here.", is_caveat=True),
        Mark("emulated CPU", "Its CPU was emulated, so it is far slower than on KVM.", is_caveat=True),
        Mark("own image", "It did not start from the run’s image."),
        Mark("limited link", "Images came over a link with a simulated limit."),
        # These two are of one case, so `marks_of` does not give them.
        Mark("client-limited", "Trials began so late that our own client shaped the result.", is_caveat=True),
        Mark("first use", "Its cache cannot be dropped, so cold trials used new images.", is_caveat=True),
    )
}


def marks_of(participant: Participant) -> list[Mark]:
    """Reads `participant.run`, so fetch the two together."""
    run, facts = participant.run, participant.facts
    link = run.recorded_conditions.get("link", "")
    applies = {
        "reference": participant.family == Family.REFERENCE,
        "real": participant.family == Family.REAL,
        "uploaded": run.origin == Origin.UPLOADED,
        "imported": run.origin == Origin.IMPORTED,
        "emulated CPU": facts.emulated_cpu,
        "own image": facts.own_image,
        "limited link": link not in ("", "unlimited") and not facts.own_image,
    }
    return [MARKS[text] for text, holds in applies.items() if holds]
