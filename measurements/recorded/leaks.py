"""How sandboxes that could not be removed are counted and named."""

from collections.abc import Sequence

from measurements.recorded.conditions import BackendFacts

MOST_NAMED = 10


def sandboxes(count: int) -> str:
    return "1 sandbox" if count == 1 else f"{count:,} sandboxes"


def some_of(names: Sequence[str], count: int = 0) -> str:
    """`count` is how many there are, where `names` is only the first of them."""
    named = names[:MOST_NAMED]
    unnamed = max(count, len(names)) - len(named)
    return ", ".join(named) + (f" and {unnamed:,} more" if unnamed else "")


def leak_note(facts: BackendFacts) -> str:
    """Blank if its run left none."""
    count = facts.leaked_sandboxes
    return f"{sandboxes(count)} could not be removed: {some_of(facts.leaked_names, count)}" if count else ""
