"""Followers: from a video to a demonstration."""
