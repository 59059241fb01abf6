"""What people and scripts touch: settings, pages, admin, API and commands."""

import os

# Before numpy loads. Its idle threads spin, on cores that a timed sandbox needs.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
