"""Decoding a clip frame by frame."""
