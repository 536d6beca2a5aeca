"""Choosing checkpoints from a video, and tracking progress along them."""
