"""Agents that need no route: pictures in, actions out."""
