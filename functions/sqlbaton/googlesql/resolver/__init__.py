"""Turns syntax into the resolved tree, by BigQuery's rules for names, types and grouping.

An error is recorded, and its expression becomes unknown. An unknown expression fits anywhere, so
one mistake makes one error.
"""
