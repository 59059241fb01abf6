"""One installation: its data folder, environment, health and database, and the processes of `up`."""
