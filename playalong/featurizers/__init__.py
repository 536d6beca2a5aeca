"""Methods that turn frames into embeddings, with their shared training loop and saving."""
