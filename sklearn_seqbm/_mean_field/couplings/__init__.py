"""Couplings among the visible units: counts and pairs for symbols, a Gaussian for frames."""
