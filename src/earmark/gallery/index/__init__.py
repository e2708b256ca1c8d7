"""The sealed search index, which is derived from the log."""
