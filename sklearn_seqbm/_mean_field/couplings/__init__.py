"""The terms that need no descent: a model of each class, and a read-out of fixed features."""
