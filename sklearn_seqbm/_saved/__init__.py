"""Opening models that earlier releases saved."""
