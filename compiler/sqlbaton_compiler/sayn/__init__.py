"""Finds and reads SAYN's tasks, and links them into the graph."""
