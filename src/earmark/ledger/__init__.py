"""The public side of a log: events, Merkle tree, checkpoints, receipts and the contract."""
