"""The mean-field string classifier."""
