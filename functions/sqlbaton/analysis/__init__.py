"""Static analysis of a project: check, lineage, diff and lint."""
