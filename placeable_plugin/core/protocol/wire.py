"""How a call and its reply are written, and which version of them this release speaks.

Parts of different versions do not talk to each other. A part that is sent what it does
not fully understand answers 503, as it would if it were down.
"""

import functools
import logging
import typing
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from placeable_plugin.core import errors

LOG = logging.getLogger(__name__)

#: Raise it with any change to a call, a reply or a value in one.
VERSION = 3
#: The field of a 503 after which the call may yet take effect.
IN_DOUBT = "in_doubt"

Reply = TypeVar("Reply")


class Call(Generic[Reply]):
    """A request. Each kind declares its name on the wire and the type of its reply."""

    call_name: ClassVar[str]
    reply_type: ClassVar[Any]
    #: Whether it may change a claim even though its caller gets no answer.
    changes_a_claim: ClassVar[bool] = False

    def __init_subclass__(cls, *, name: str | None) -> None:
        super().__init_subclass__()
        if name:
            cls.call_name = name
            (cls.reply_type,) = typing.get_args(vars(cls)["__orig_bases__"][0])


class LedgerCall(Call[Reply], name=None):
    """A call that the ledger answers, as a POST to Placement."""

    @classmethod
    def path(cls) -> str:
        return f"/placeable/v{VERSION}/{cls.call_name}"


class SchedulerCall(Call[Reply], name=None):
    """A call that any scheduler answers, over Nova's RPC."""

    NAMESPACE = "placeable"
    RPC_VERSION = f"{VERSION}.0"


class _Envelope(msgspec.Struct, omit_defaults=True):
    result: msgspec.Raw = msgspec.Raw()
    error: dict[str, Any] | None = None


def encode(call: Call[Any]) -> bytes:
    return msgspec.json.encode(call)


def serve(
    call_type: type[Call[Any]] | None,
    payload: bytes | str,
    handle: Callable[[Any], Any],
) -> tuple[int, bytes]:
    """Answer an encoded call with an HTTP status and an encoded reply.

    :param call_type: None if this part knows no call of that name
    """
    try:
        return 200, msgspec.json.encode({"result": handle(_read(call_type, payload))})
    except errors.Error as error:
        return error.code, msgspec.json.encode({"error": error.to_dict()})


def decode(call: Call[Reply], payload: bytes | str) -> Reply:
    """Return a call's reply, or raise the error that it carries.

    :raises msgspec.DecodeError: if the payload is neither
    """
    envelope = _decoder(_Envelope).decode(payload)
    if envelope.error:
        raise errors.Error(**envelope.error)
    return _decoder(call.reply_type).decode(envelope.result)


def is_error(payload: bytes) -> bool:
    """Whether a reply is an error of ours, and not one of the host's or a proxy's."""
    return payload.startswith(b'{"error":{"code":') and b'"transient":' in payload


def unanswered(call: Call[Any], part: str) -> errors.Error:
    """The error for a call that was sent, and whose outcome is unknown."""
    error = errors.unavailable(part)
    if call.changes_a_claim:
        error.fields[IN_DOUBT] = True
    return error


def _read(call_type: type[Call[Any]] | None, payload: bytes | str) -> Any:
    if call_type is None:
        raise _not_understood("its name is unknown")
    try:
        call = _decoder(call_type).decode(payload)
    except msgspec.DecodeError as exc:
        raise _not_understood(str(exc)) from exc
    if unknown := _unknown_field(msgspec.json.decode(payload), call):
        raise _not_understood(f"the field {unknown!r} is unknown")
    return call


def _unknown_field(sent: Any, read: Any) -> str | None:
    """A field that was sent, and that decoding has dropped."""
    pairs: Any = ()
    if hasattr(read, "__dataclass_fields__"):
        if unknown := sent.keys() - read.__dataclass_fields__.keys():
            return str(min(unknown))
        pairs = ((value, getattr(read, name)) for name, value in sent.items())
    elif isinstance(read, dict):
        pairs = zip(sent.values(), read.values(), strict=True)
    elif isinstance(read, list | tuple) and read and not isinstance(read[0], str):
        pairs = zip(sent, read, strict=True)
    inner = (
        _unknown_field(*pair) for pair in pairs if isinstance(pair[0], dict | list)
    )
    return next(filter(None, inner), None)


def _not_understood(why: str) -> errors.Error:
    LOG.error("Refusing a call that this version does not understand: %s", why)
    return errors.Error(
        503,
        "unavailable",
        f"A part of the cloud did not understand another ({why}), as happens during "
        "an upgrade. Try again shortly.",
        transient=True,
    )


_decoder: Callable[[Any], Any] = functools.cache(msgspec.json.Decoder)
