"""Demonstrations: replaying, judging, saving and exporting them."""

ACTIONS_FILE, FRAME_ACTIONS_FILE = "actions.txt", "actions.skip1.txt"
