"""The long-lived processes of an installation, and how `envtax up` keeps them."""
