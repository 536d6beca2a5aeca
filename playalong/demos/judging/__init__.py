"""Whether a run's own pictures show what a video shows."""
