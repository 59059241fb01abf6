"""Series whose trials overlap for a long time. Their samples are read once, in memory that does not grow."""
