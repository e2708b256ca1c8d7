"""Training the ear detector."""
