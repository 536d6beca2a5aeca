"""Games of other consoles, through stable-retro."""
