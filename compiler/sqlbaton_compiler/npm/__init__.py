"""Finds and fetches a project's npm packages without Node."""
