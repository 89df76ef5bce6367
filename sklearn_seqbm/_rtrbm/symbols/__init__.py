"""The RTRBM for sequences of symbols, whose likelihood is exact."""
