"""Jinja templates, and presets, whose values may be templates."""
