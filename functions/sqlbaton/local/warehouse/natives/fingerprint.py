"""FARM_FINGERPRINT, which is FarmHash's Fingerprint64. Keys made locally must match BigQuery's."""

from sqlbaton.local.warehouse.natives.registry import native

_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F
_MASK = 2**64 - 1


@native
def farm_fingerprint(data: bytes) -> int:
    hashed = (_short if len(data) <= 16 else _medium if len(data) <= 64 else _long)(data) & _MASK
    return hashed - 2**64 * (hashed >> 63)


def _word(data: bytes, at: int, size: int = 8) -> int:
    """A negative position counts from the end."""
    return int.from_bytes(data[at : at + size or None], "little")


def _rotate(value: int, bits: int) -> int:
    value &= _MASK
    return (value >> bits | value << 64 - bits) & _MASK


def _shift_mix(value: int) -> int:
    value &= _MASK
    return value ^ value >> 47


def _hash_pair(u: int, v: int, multiplier: int) -> int:
    return _shift_mix((v ^ _shift_mix((u ^ v) * multiplier)) * multiplier) * multiplier & _MASK


def _short(data: bytes) -> int:
    size = len(data)
    multiplier = _K2 + size * 2
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        c, d = _rotate(b, 37) * multiplier + a, (_rotate(a, 25) + b) * multiplier
        return _hash_pair(c, d, multiplier)
    if size >= 4:
        return _hash_pair(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), multiplier)
    if size:
        y, z = data[0] + (data[size // 2] << 8), size + (data[-1] << 2)
        return _shift_mix(y * _K2 ^ z * _K0) * _K2
    return _K2


def _medium(data: bytes) -> int:
    multiplier = _K2 + len(data) * 2
    a, b = _word(data, 0) * (_K1 if len(data) <= 32 else _K2), _word(data, 8)
    c, d = _word(data, -8) * multiplier, _word(data, -16) * _K2
    y = _rotate(a + b, 43) + _rotate(c, 30) + d
    z = _hash_pair(y, a + _rotate(b + _K2, 18) + c, multiplier)
    if len(data) <= 32:
        return z
    e, f = _word(data, 16) * multiplier, _word(data, 24)
    g, h = (y + _word(data, -32)) * multiplier, (z + _word(data, -24)) * multiplier
    u, v = _rotate(e + f, 43) + _rotate(g, 30) + h, e + _rotate(f + a, 18) + g
    return _hash_pair(u, v, multiplier)


def _seeded(block: bytes, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(block, at) for at in (0, 8, 16, 24))
    b = _rotate(b + a + w + z, 21) + _rotate(a + w + x + y, 44)
    return (a + w + x + y + z) & _MASK, (b + a + w) & _MASK


def _long(data: bytes) -> int:
    x, y = 81 * _K2 + _word(data, 0), 81 * _K1 + 113
    z = _shift_mix(y * _K2 + 113) * _K2
    v = w = (0, 0)
    multiplier, weight = _K1, 1
    blocks = [data[at : at + 64] for at in range(0, (len(data) - 1) // 64 * 64, 64)]
    for number, block in enumerate([*blocks, data[-64:]]):
        if number == len(blocks):
            multiplier, weight = _K1 + ((z & 0xFF) << 1), 9
            w0 = w[0] + (len(data) - 1) % 64
            v, w = (v[0] + w0, v[1]), (w0 + v[0] + w0, w[1])
        x = _rotate(x + y + v[0] + _word(block, 8), 37) * multiplier ^ w[1] * weight
        y = _rotate(y + v[1] + _word(block, 48), 42) * multiplier + v[0] * weight + _word(block, 40)
        z = _rotate(z + w[0], 33) * multiplier
        v = _seeded(block, v[1] * multiplier, x + w[0])
        w = _seeded(block[32:], z + w[1], y + _word(block, 16))
        z, x = x, z
    u = _hash_pair(v[0], w[0], multiplier) + _shift_mix(y) * _K0 + z
    return _hash_pair(u, _hash_pair(v[1], w[1], multiplier) + x, multiplier)
