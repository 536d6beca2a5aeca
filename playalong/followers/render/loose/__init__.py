"""Following a clip goal by goal, where no run shows its every picture."""
