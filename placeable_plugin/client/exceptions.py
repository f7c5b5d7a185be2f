"""The API's errors, as openstacksdk exceptions that keep their fields."""

from typing import Any

import requests
from openstack import exceptions


class CapabilityMissing(exceptions.NotSupported):
    """The cloud does not advertise what a call needs, so it was not sent."""

    def __init__(self, capability: str) -> None:
        super().__init__(
            f"This cloud does not have the capability {capability}. "
            "Its operator can add it with the Placeable plugin."
        )
        self.capability = capability


class InvalidShape(exceptions.SDKException, ValueError):
    """A shape that cannot be read, or has a name that does not mean one thing.

    The message names its source, entry and field.
    """


class InvalidOption(exceptions.SDKException, ValueError):
    """An option that cannot apply, and so would have been ignored."""


class CapacityError(exceptions.HttpException):
    """An error that the plugin answered with."""

    #: True where ``create_claim`` made sure, after a 503, that it has no claim.
    nothing_booked = False

    def __init__(self, response: requests.Response, error: dict[str, Any]) -> None:
        super().__init__(error["message"], response)
        #: The whole error body.
        self.fields = error
        self.reason: str = error["reason"]
        #: Whether the same request may succeed later.
        self.transient: bool = error["transient"]
        self.stage: str | None = error.get("stage")
        self.cause: str | None = error.get("cause")
        #: The index of the refused shape.
        self.entry: int | None = error.get("entry")
        #: The seconds to wait before trying again, if that is of any use.
        self.retry_after = (
            int(response.headers["Retry-After"]) if self.transient else None
        )

    def __str__(self) -> str:
        return self.message


class Refused(CapacityError):
    """The shapes were not booked, for lack of room, for affinity or for a limit."""


class InternalError(CapacityError):
    """A fault of the cloud's configuration or of the plugin. Waiting will not help."""

    def __init__(self, response: requests.Response, error: dict[str, Any]) -> None:
        super().__init__(response, error)
        self.request_id = error.get("request_id") or self.request_id
        # The operator needs it to find the fault in the logs.
        if self.request_id and self.request_id not in self.message:
            self.message = f"{self.message} (request {self.request_id})"


class BadRequest(CapacityError, exceptions.BadRequestException):
    pass


class Forbidden(CapacityError, exceptions.ForbiddenException):
    pass


class NotFound(CapacityError, exceptions.NotFoundException):
    pass


class Conflict(CapacityError, exceptions.ConflictException):
    pass


class PreconditionFailed(CapacityError, exceptions.PreconditionFailedException):
    pass


_REFUSALS = {"does_not_fit", "affinity", "over_quota", "over_held_limit"}
_BY_STATUS = {
    400: BadRequest,
    403: Forbidden,
    404: NotFound,
    409: Conflict,
    412: PreconditionFailed,
    500: InternalError,
}


def raise_from_response(response: requests.Response) -> None:
    """Errors of Keystone, Nova or a proxy stay openstacksdk's own."""
    if response.ok:
        return
    try:
        error = response.json()["error"]
        refused = error["reason"] in _REFUSALS
    except (ValueError, KeyError, TypeError):
        pass
    else:
        kind = _BY_STATUS.get(response.status_code, CapacityError)
        raise (Refused if refused else kind)(response, error)
    exceptions.raise_from_response(response)
