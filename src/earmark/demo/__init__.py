"""A real run of the bundled model and a scratch gallery, which needs no data."""
