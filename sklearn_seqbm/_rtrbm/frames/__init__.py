"""The RTRBM for sequences of binary frames."""
