"""What it takes to reach a sandbox server that someone else runs, and may have chosen."""
