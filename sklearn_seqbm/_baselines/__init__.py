"""The models that users have today, behind the same interface."""
