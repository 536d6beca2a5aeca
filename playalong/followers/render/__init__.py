"""Following a clip by drawing candidates in the emulator, and keeping those that look like it."""
