"""Games, and the wrappers that pay an agent for following a route."""
