"""What frames show, with no route: which room it is, and what the player has changed."""
