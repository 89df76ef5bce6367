"""Smoothed n-gram tables, for the n-gram model and for the classifier's visible couplings."""
