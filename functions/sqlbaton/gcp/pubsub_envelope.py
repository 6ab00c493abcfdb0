"""The body that a Pub/Sub push subscription posts."""

import msgspec

from sqlbaton.engine.messages import Message


class _Published(msgspec.Struct):
    data: bytes  # Base64 on the wire.


class _Envelope(msgspec.Struct):
    message: _Published


_ENVELOPE = msgspec.json.Decoder(_Envelope)
_MESSAGE: msgspec.json.Decoder[Message] = msgspec.json.Decoder(Message)


def unwrap(body: bytes) -> Message:
    """Decode the message in a push, or raise ValueError."""
    try:
        return _MESSAGE.decode(_ENVELOPE.decode(body).message.data)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise ValueError(f"Not a Pub/Sub push of a SQLBaton message: {error}") from error
