"""The receiving end of a webhook channel."""

from collections.abc import Mapping
from typing import Any

from requal.contract.deliveries import Message
from requal.demo.loopback import Loopback, Reply


class Pager(Loopback):
    """It keeps each message once, however often it is sent. `/down` stands for a service that has failed."""

    def __init__(self) -> None:
        self._messages: dict[str, Message] = {}

    def answer(self, path: str, headers: Mapping[str, str], body: Any) -> Reply:
        if path == "/down":
            return 503, {}
        self._messages[headers["webhook-id"]] = Message.model_validate(body)
        return 200, {}

    def alerts(self, incident_id: str) -> list[Message]:
        messages = list(self._messages.values())
        return [message for message in messages if message.data.get("incident", {}).get("id") == incident_id]
