"""Our own small implementations of published mechanisms. None is a vendor's system."""
