"""Inventing sequences of a class: a proposal draws them, and the classifier chooses among them."""
