"""The web pages: the report of a run, the list of runs and the catalog."""
