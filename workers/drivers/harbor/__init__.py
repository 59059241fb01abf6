"""Any of Harbor's environments, through Harbor's own classes in the user's own Python."""
