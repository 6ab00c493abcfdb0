"""Formats numbers, in the same way for the terminal and the pages."""

_BYTE_UNITS = (("PiB", 2**50), ("TiB", 2**40), ("GiB", 2**30), ("MiB", 2**20), ("KiB", 2**10))


def counted(number: int, noun: str) -> str:
    return f"1 {noun}" if number == 1 else f"{number:,} {noun}s"


def size(byte_count: float) -> str:
    """Write a number of bytes in the binary units in which BigQuery bills."""
    for unit, unit_bytes in _BYTE_UNITS:
        if byte_count >= unit_bytes:
            return f"{byte_count / unit_bytes:,.1f} {unit}"
    return f"{byte_count:.0f} B"
