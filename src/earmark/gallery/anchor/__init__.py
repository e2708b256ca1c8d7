"""Keeping the log's root on a blockchain."""
