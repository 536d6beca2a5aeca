"""How a clip's pictures were made from the game's frames."""
