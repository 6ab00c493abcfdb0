"""Looks up a delivery's address, and makes one try at sending the delivery."""

from collections.abc import Callable
from dataclasses import dataclass

from sqlbaton.notifications.commit_status import status_request
from sqlbaton.notifications.formats import Letter, request_for
from sqlbaton.notifications.notices import COMMIT_STATUS, Delivery, Notice
from sqlbaton.notifications.posting import post
from sqlbaton.notifications.sender import Outcome
from sqlbaton_compiler.model.errors import UserError

_BAD_ADDRESS = "The address is not a URL, or is PagerDuty's without a routing key."


@dataclass(frozen=True, kw_only=True)
class Receivers:
    """The receivers of one deployment. Secrets are read at each try, and are never stored."""

    sender: str  # The deployment's name.
    link: Callable[[Notice], str]
    secret_of: Callable[[str], str]  # Names the secret that holds a notification's address.
    read_secret: Callable[[str], str | None]
    status_token: Callable[[], str | None]
    repository: str
    branch: str

    def send(self, delivery: Delivery) -> Outcome:
        letter = Letter(delivery.notice, self.sender, self.link(delivery.notice))
        try:
            if delivery.receiver == COMMIT_STATUS:
                return self._set_status(letter)
            return self._notify(letter, delivery)
        except UserError as error:  # A secret could not be read.
            return Outcome("retry", error.as_prose())
        except ValueError:  # The exception's text may include the address.
            return Outcome("failed", _BAD_ADDRESS)

    def _notify(self, letter: Letter, delivery: Delivery) -> Outcome:
        secret = self.secret_of(delivery.receiver)
        if address := (self.read_secret(secret) or "").strip():
            return post(request_for(letter, address, delivery.format))
        return Outcome("no_address", f"Put its address in {secret}.")

    def _set_status(self, letter: Letter) -> Outcome:
        if not (token := (self.status_token() or "").strip()):
            return Outcome("no_address")
        if request := status_request(letter, self.repository, self.branch, token):
            return post(request)
        return Outcome("failed", "The repository has no https address on GitHub or GitLab.")
