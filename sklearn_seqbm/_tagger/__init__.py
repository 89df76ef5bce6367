"""The tagger: its estimator, its network, and the chain over tags."""
