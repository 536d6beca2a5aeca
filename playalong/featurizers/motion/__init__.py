"""The featurizer for games of physics, where speed matters."""
