"""A backend as the probe holds it, and the removal of its sandboxes."""
