"""The hidden units: a Boltzmann module for each class, and what they read."""
