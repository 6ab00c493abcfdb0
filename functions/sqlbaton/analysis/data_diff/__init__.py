"""Compares the rows of two builds of a table inside the warehouse, and fetches only counts."""
