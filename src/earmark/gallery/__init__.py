"""Enrolled people's templates, kept in an encrypted log under a signed Merkle root."""
