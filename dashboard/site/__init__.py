"""The public site as a visitor gets it: crawled for the gate, and copied for `envtax publish`."""
