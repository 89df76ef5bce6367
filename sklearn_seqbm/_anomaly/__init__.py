"""The anomaly detector: what it measures of a sequence, and how rare each measure is."""
