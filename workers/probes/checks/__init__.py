"""The backend check: the driver contract, and faults that change rewards."""
