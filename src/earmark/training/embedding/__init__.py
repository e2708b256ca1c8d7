"""Networks that give a global vector alone, trained as classifiers: the papers' among them."""
