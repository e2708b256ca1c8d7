"""Training of the describer, which gives the global vector and the grid."""
