"""The agent that keeps time with a demonstration: what it sees, its network, and its training."""
