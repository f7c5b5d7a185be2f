"""Typed calls between the API, the scheduler and the ledger, as JSON."""

import functools
import re
import typing
from collections.abc import Callable
from typing import Any, ClassVar, Generic, TypeVar

import msgspec

from placeable_plugin.core import errors

Reply = TypeVar("Reply")


class Call(Generic[Reply]):
    """A request. Its class gives its name on the wire and the type of its reply."""

    call_name: ClassVar[str]
    reply_type: ClassVar[Any]
    #: Whether it may change a claim even though its caller gets no answer.
    changes_a_claim: ClassVar[bool] = False

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        cls.call_name = re.sub("(?<=.)([A-Z])", r"_\1", cls.__name__).lower()
        (cls.reply_type,) = typing.get_args(vars(cls)["__orig_bases__"][0])


#: The field of a 503 after which the call may yet take effect.
IN_DOUBT = "in_doubt"


def unanswered(call: Call[Any], part: str) -> errors.Error:
    """The error for a call that was sent, and whose outcome is unknown."""
    error = errors.unavailable(part)
    if call.changes_a_claim:
        error.fields[IN_DOUBT] = True
    return error


class _Envelope(msgspec.Struct, omit_defaults=True):
    result: msgspec.Raw = msgspec.Raw()
    error: dict[str, Any] | None = None


def encode(call: Call[Any]) -> bytes:
    return msgspec.json.encode(call)


def serve(
    call_type: type[Call[Any]], payload: bytes | str, handle: Callable[[Any], Any]
) -> tuple[int, bytes]:
    """Answer an encoded call with an HTTP status and an encoded reply."""
    try:
        try:
            call = _decoder(call_type).decode(payload)
        except msgspec.DecodeError as exc:
            raise errors.invalid(str(exc)) from exc
        return 200, msgspec.json.encode({"result": handle(call)})
    except errors.Error as error:
        return error.code, msgspec.json.encode({"error": error.to_dict()})


def is_error(payload: bytes) -> bool:
    """Whether a reply is an error of ours, and not one of the host's or a proxy's."""
    return payload.startswith(b'{"error":{"code":') and b'"transient":' in payload


def decode(call: Call[Reply], payload: bytes | str) -> Reply:
    """Return a call's reply, or raise the error that it carries.

    :raises msgspec.DecodeError: if the payload is neither
    """
    envelope = _decoder(_Envelope).decode(payload)
    if envelope.error:
        raise errors.Error(**envelope.error)
    return _decoder(call.reply_type).decode(envelope.result)


_decoder: Callable[[Any], Any] = functools.cache(msgspec.json.Decoder)
