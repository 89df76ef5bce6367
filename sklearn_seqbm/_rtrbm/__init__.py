"""Recurrent temporal restricted Boltzmann machines, for symbols and for binary frames."""
