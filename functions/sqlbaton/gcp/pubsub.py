"""The bus, on Pub/Sub topics."""

from collections.abc import Sequence

import msgspec
from google.pubsub_v1 import PublisherClient, PubsubMessage
from google.pubsub_v1.services.publisher.transports import PublisherRestTransport

from sqlbaton.engine.messages import Message, Topic
from sqlbaton.gcp.connection import REQUEST_SECONDS, RETRY, configure_session, connect
from sqlbaton.gcp.failures import explain_refusals
from sqlbaton.gcp.services import PUBSUB

# The most that one request may hold. Messages carry only names, so this many stay under its 10 MB.
_BATCH = 1000


class PubSubBus:
    """Publishes in the caller's thread: a function has no CPU once it has responded."""

    def __init__(self, project: str, prefix: str) -> None:
        with explain_refusals(PUBSUB):
            connection = connect(PUBSUB)
        # Made here because by default the client speaks only gRPC to an emulator.
        transport = PublisherRestTransport(
            host=connection.endpoint, credentials=connection.credentials
        )
        configure_session(transport._session)
        self._client = PublisherClient(transport=transport)
        self._topics = f"projects/{project}/topics/{prefix}"

    def publish(self, messages: Sequence[Message]) -> None:
        for topic in Topic:
            encoded = [
                PubsubMessage(data=msgspec.json.encode(message))
                for message in messages
                if message.topic is topic
            ]
            for start in range(0, len(encoded), _BATCH):
                with explain_refusals(PUBSUB):
                    self._client.publish(
                        topic=f"{self._topics}-{topic}",
                        messages=encoded[start : start + _BATCH],
                        retry=RETRY,
                        timeout=REQUEST_SECONDS,
                    )
