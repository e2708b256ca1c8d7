"""Pictures of what a network goes by."""
