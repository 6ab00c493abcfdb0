"""Runs a project's JavaScript with runtime/, and returns a draft of each action."""
