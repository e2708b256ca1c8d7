"""From trained networks to the parts of a bundle."""
