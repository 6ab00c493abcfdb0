"""The exception that a reuse check raises when it cannot rule out a change."""


class Doubt(Exception):
    """Says why an action must run, in words that can follow "because"."""
