"""Data set readers, splits, metrics and reports."""
