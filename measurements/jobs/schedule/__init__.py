"""A job's steps and limits, as its log shows them, and the simulation that runs it again with a change."""
