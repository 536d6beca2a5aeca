"""How well embeddings align different videos. Each metric takes plain arrays."""
