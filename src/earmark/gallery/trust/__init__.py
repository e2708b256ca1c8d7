"""The trust directory, and the choice of which checkpoint to believe."""
