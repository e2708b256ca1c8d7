"""The optimisation loop that every task shares, with its checkpoints."""
