"""The one training loop, with its optimisers, early stopping and progress."""
