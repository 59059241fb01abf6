"""One module for each log format. Each has a `NAME`, `ADVICE` on the phases that it may lack, and `read`."""
