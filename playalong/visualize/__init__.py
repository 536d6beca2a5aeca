"""Figures, videos and pages."""
