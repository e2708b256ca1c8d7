"""The event log in two copies: reading, appending, auditing, repairing and backing it up."""
