"""The run protocol. The engine makes every decision, and does all I/O through its ports."""
