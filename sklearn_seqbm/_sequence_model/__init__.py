"""The base class of the sequence models: scoring, patterns, sampling and search."""
