#!/usr/bin/env python
"""The same program as the `envtax` command."""

from dashboard.cli import main

if __name__ == "__main__":
    main()
