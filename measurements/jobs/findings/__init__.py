"""What to fix first in a job. A finding is a plain sentence, with what fixing it would save."""
