"""The papers' experiments, run on the real product."""
