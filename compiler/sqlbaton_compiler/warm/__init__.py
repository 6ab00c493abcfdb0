"""Compiles again after an edit, and redoes only what the edit affects. Start at compiler.py."""
