"""The `state` featurizer: a network that reads a video as the simulator's states."""
