"""Sealed rows in SQLite or PostgreSQL. Nothing that is stored there is trusted."""
