"""Only the released entry point is here. The code is in `workers.drivers.reference.microvm`."""
