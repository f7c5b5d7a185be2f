"""The one error type, which keeps its meaning across HTTP and RPC."""

from typing import Any, Literal

#: Where a fault arose.
Part = Literal["api", "scheduler", "ledger"]


class Error(Exception):
    """A request that cannot be served, with the fields of the API's error body."""

    def __init__(
        self,
        code: int,
        reason: str,
        message: str,
        transient: bool = False,
        **fields: Any,
    ) -> None:
        super().__init__(message)
        self.code = code
        self.reason = reason
        self.message = message
        self.transient = transient
        self.fields = fields

    def to_dict(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "reason": self.reason,
            "message": self.message,
            "transient": self.transient,
            **self.fields,
        }


def invalid(message: str) -> Error:
    return Error(400, "invalid_request", message)


def not_found(noun: str, name: str) -> Error:
    return Error(404, "not_found", f"{noun} {name!r} could not be found.")


def claim_ended(claim_id: str) -> Error:
    return Error(
        409, "claim_ended", f"Claim {claim_id} has ended. Create a new one instead."
    )


def claim_busy() -> Error:
    return Error(
        409, "claim_busy", "Other requests keep changing the claim.", transient=True
    )


def internal(request_id: str | None) -> Error:
    """A fault of the cloud's configuration or of ours. Its cause is for the log."""
    return Error(
        500,
        "internal_error",
        "The request met a fault in the cloud, and trying again will not help. "
        f"Ask the operator to look up {request_id} in the logs.",
        request_id=request_id,
    )


def unavailable(part: str) -> Error:
    return Error(
        503, "unavailable", f"{part} did not answer. Try again shortly.", transient=True
    )
