"""Reads a project at a commit, without the git program."""
