"""Behavioural cloning from observation: label the videos' actions, and then copy them."""
