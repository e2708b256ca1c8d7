"""What is done with people: enrolling, recognising, correcting, exporting and upgrading them."""
