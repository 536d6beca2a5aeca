"""Training and evaluating agents, and the search that follows a route."""
