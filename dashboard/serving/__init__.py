"""What `envtax web` runs: Django on a few threads, none of which ever waits for a client."""
