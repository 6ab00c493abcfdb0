"""The NET functions."""

import re
from functools import cache, lru_cache
from ipaddress import IPv6Address, ip_address
from typing import Any

from sqlbaton.googlesql.errors import QueryError
from sqlbaton.local.warehouse.natives.registry import native

_HOST = re.compile(r"(?:(?:[a-zA-Z][\w+.-]*:)?//)?(?:[^/?#]*@)?(\[[^\]/?#]*\]|[^:/?#]*)")


@native
def host(url: str) -> str | None:
    match = _HOST.match(url.strip())
    return (match and match[1]) or None


@native
@lru_cache(maxsize=4096)
def domain(url: str, labels_before_suffix: int) -> str | None:
    """The end of a URL's host, as it is written there."""
    name = host(url) or ""
    bare = name.removeprefix(".").removesuffix(".")
    suffix = None if "" in bare.split(".") else _suffixes().publicsuffix(bare)
    count = suffix.count(".") + 1 + labels_before_suffix if suffix else 0
    labels = bare.split(".")
    return (
        ".".join(labels[-count:]) + "." * name.endswith(".") if 0 < count <= len(labels) else None
    )


@native
def ip_from_text(text: str) -> bytes:
    try:
        return ip_address(text.replace("%", " ")).packed  # Python would take a zone after the %.
    except ValueError:
        raise QueryError(
            f"NET.IP_FROM_STRING() encountered an unparseable IP address: {text}"
        ) from None


@native
def ip_to_text(address: bytes) -> str:
    parsed = ip_address(_checked(address, 4, 16))
    mapped = parsed.ipv4_mapped if isinstance(parsed, IPv6Address) else None
    return f"::ffff:{mapped}" if mapped else str(parsed)


@native
def ip_mask(size: int, prefix: int) -> bytes:
    if size not in (4, 16) or not 0 <= prefix <= 8 * size:
        raise QueryError(
            "An IP address has 4 or 16 bytes, and a prefix cannot be longer than the address"
        )
    return ((1 << 8 * size) - (1 << 8 * size - prefix)).to_bytes(size)


@native
def ip_truncated(address: bytes, prefix: int) -> bytes:
    return bytes(a & b for a, b in zip(address, ip_mask(len(address), prefix), strict=True))


@native
def ipv4_from_number(number: int) -> bytes:
    if not -(2**31) <= number < 2**32:
        raise QueryError(f"NET.IPV4_FROM_INT64() encountered an invalid integer IP: {number}")
    return (number % 2**32).to_bytes(4)


@native
def ipv4_to_number(address: bytes) -> int:
    return int.from_bytes(_checked(address, 4))


def _checked(address: bytes, *sizes: int) -> bytes:
    if len(address) not in sizes:
        raise QueryError(f"This IP address cannot have {len(address)} bytes")
    return address


@cache
def _suffixes() -> Any:
    """BigQuery leaves out the list's private domains."""
    from publicsuffixlist import PublicSuffixList

    return PublicSuffixList(accept_unknown=False, only_icann=True)
