"""The settings of each kind of run, and the shipped recipes."""
