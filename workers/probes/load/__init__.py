"""When trials run: in rounds, in windows, in a capacity search and on several hosts."""
