"""Turns each draft into an action, and checks the graph."""
