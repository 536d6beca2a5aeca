"""Recipes: which featurizer, reward, search and learner settings go together, and why."""
