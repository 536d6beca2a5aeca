"""Keeping time with a demonstration: where it is at each frame, and how to get back in time."""
