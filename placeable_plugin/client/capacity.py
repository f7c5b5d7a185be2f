"""The calls of the SDK, which the commands and the Ansible modules also use."""

import contextlib
import datetime
import logging
import uuid
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypedDict, Unpack

from openstack.connection import Connection

from placeable_plugin.client import exceptions, names, renewal, resources, waiting
from placeable_plugin.client.resources import Claim
from placeable_plugin.client.shapes import Shape
from placeable_plugin.client.transport import CLAIMS, DRY_RUN, REPORTS, Transport
from placeable_plugin.core import durations
from placeable_plugin.core.uuids import is_uuid

LOG = logging.getLogger(__name__)

#: Seconds, a timedelta, or text such as ``90m``.
Duration = float | datetime.timedelta | str


class Terms(TypedDict, total=False):
    """What both a booking and an update can set. None leaves a field out."""

    expires_in: Duration | None
    #: A datetime without a zone is local time. Text is ISO 8601, by default in UTC.
    expires_at: datetime.datetime | str | None
    match: str | dict[str, Any] | None
    #: An admin's aggregate limits. An empty dictionary removes them.
    limits: dict[str, int] | None


class Capacity:
    """Dry runs, claims, events and reports, over an openstacksdk connection.

    A call that takes ``wait`` tries again for that long while the refusal is
    transient, and tells ``progress`` before each pause. One that takes shapes looks
    up the names of their networks, ports and ``for_server``.
    """

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._transport = Transport(connection)

    def get_capabilities(self) -> resources.Capabilities:
        """What the cloud offers, which is nothing if it lacks the plugin."""
        return self._transport.discover()

    def resolve_shapes(
        self, shapes: Sequence[Shape], *, project_id: str | None = None
    ) -> list[Shape]:
        """The shapes with ids for their networks, ports and ``for_server``."""
        return names.Names(self._connection, lambda: project_id).resolve(shapes)

    def check(
        self,
        shapes: Sequence[Shape] | None = None,
        *,
        use_holds: bool = True,
        claim: Claim | str | None = None,
        project_id: str | None = None,
        exclude_hosts: Sequence[str] | None = None,
        drain_host: str | None = None,
        wait: Duration = 0,
        progress: waiting.Progress | None = None,
    ) -> resources.DryRun:
        """Ask whether the shapes fit now. "Does not fit" is an answer, not an error."""
        if drain_host is not None and project_id is not None:
            raise exceptions.InvalidOption(
                "project_id cannot be given with drain_host, whose servers keep their "
                "own projects."
            )
        body = _given(
            shapes=shapes and self.resolve_shapes(shapes, project_id=project_id),
            use_holds=None if use_holds else False,
            claim=_id(claim),
            project_id=project_id,
            exclude_hosts=exclude_hosts,
            drain_host=drain_host,
        )

        def attempt() -> resources.DryRun:
            answer = self._transport.request(DRY_RUN, "POST", "/placement", json=body)
            return resources.DryRun.existing(**answer.json())

        return waiting.retry(attempt, _seconds(wait), progress)

    def create_claim(
        self,
        name: str,
        shapes: Sequence[Shape] | None = None,
        *,
        id: str | None = None,
        project_id: str | None = None,
        drain_host: str | None = None,
        wait: Duration = 0,
        progress: waiting.Progress | None = None,
        **terms: Unpack[Terms],
    ) -> Claim:
        """Book all of the shapes, or raise ``Refused`` and book none.

        Every attempt carries the same ``id``, so none can book a second time.
        """
        claim_id = str(uuid.uuid4()) if id is None else id
        body = _claim_body(
            id=claim_id,
            name=name,
            shapes=shapes and self.resolve_shapes(shapes, project_id=project_id),
            project_id=project_id,
            drain_host=drain_host,
            **terms,
        )
        try:
            return self._claim("POST", "/claims", wait, progress, json=body)
        except exceptions.CapacityError as error:
            # The outcome is final after a 503, so a look shows what it was.
            exists = self._exists(claim_id) if error.status_code == 503 else None
            if not exists:
                error.nothing_booked = exists is False
                raise
        # Only a repeat tells this booking from another claim under the same id.
        return self._claim("POST", "/claims", json=body)

    def get_claim(self, claim: Claim | str) -> Claim:
        return self._claim("GET", _path(claim))

    def find_claim(
        self, name_or_id: str, *, project_id: str | None = None
    ) -> Claim | None:
        """The claim with this id, or else the project's active claim of this name.

        It raises ``InvalidOption`` for the id of a claim outside ``project_id``.
        """
        if is_uuid(name_or_id):
            with contextlib.suppress(exceptions.NotFound):
                claim = self.get_claim(name_or_id)
                if project_id not in (None, claim.project_id):
                    raise exceptions.InvalidOption(
                        f"Claim {claim.id} belongs to project {claim.project_id}, "
                        f"not to {project_id}."
                    )
                return claim
        for listed in self.claims(name=name_or_id, project_id=project_id):
            with contextlib.suppress(exceptions.NotFound):
                return self.get_claim(listed)
        return None

    def claims(
        self,
        *,
        name: str | None = None,
        state: str | None = None,
        project_id: str | None = None,
        all_projects: bool = False,
        marker: str | None = None,
        page_size: int | None = None,
    ) -> Iterator[Claim]:
        """The active claims, unless ``state`` is ``expired`` or ``all``."""
        query = _query(project_id, all_projects, marker, page_size)
        for item in self._transport.pages(
            "claims", query | _given(name=name, state=state)
        ):
            yield Claim.existing(**item)

    def update_claim(
        self,
        claim: Claim | str,
        *,
        name: str | None = None,
        shapes: Sequence[Shape] | None = None,
        if_match: str | None = None,
        wait: Duration = 0,
        progress: waiting.Progress | None = None,
        **terms: Unpack[Terms],
    ) -> Claim:
        """Rename, renew or reshape a claim. ``shapes`` declares all that is wanted."""
        # An admin may be changing another project's claim, whose names then apply.
        known = names.Names(self._connection, lambda: self._project_of(claim))
        body = _claim_body(name=name, shapes=shapes and known.resolve(shapes), **terms)
        headers = {"If-Match": if_match} if if_match is not None else {}
        return self._claim(
            "PUT", _path(claim), wait, progress, json=body, headers=headers
        )

    def rebook_claim(
        self,
        claim: Claim | str,
        *,
        wait: Duration = 0,
        progress: waiting.Progress | None = None,
    ) -> Claim:
        """Book all of a claim's displaced holds again, or none."""
        return self._claim("POST", f"{_path(claim)}/rebook", wait, progress)

    def delete_claim(self, claim: Claim | str, *, ignore_missing: bool = True) -> None:
        """Release a claim's room. Its servers keep running."""
        try:
            self._transport.request(CLAIMS, "DELETE", _path(claim))
        except exceptions.NotFound:
            if not ignore_missing:
                raise

    @contextlib.contextmanager
    def booking(
        self,
        name: str,
        shapes: Sequence[Shape] | None = None,
        *,
        expires_in: Duration = "10m",
        on_lost: Callable[[exceptions.CapacityError], None] | None = None,
        **options: Any,
    ) -> Iterator[Claim]:
        """Book a claim, renew it while the block runs, and release it.

        ``expires_in`` is how long the room outlives a process that is killed.
        ``on_lost`` is called, in another thread, if the claim ends early. Other
        options are those of ``create_claim``.
        """
        claim_id, lifetime = str(uuid.uuid4()), round(_seconds(expires_in))
        may_be_booked = True

        def renew() -> None:
            self.update_claim(claim_id, expires_in=lifetime)

        try:
            try:
                claim = self.create_claim(
                    name, shapes, id=claim_id, expires_in=lifetime, **options
                )
            except (
                exceptions.Refused,
                exceptions.CapabilityMissing,
                exceptions.InvalidShape,
            ):
                may_be_booked = False
                raise
            with renewal.renewing(claim_id, renew, lifetime, on_lost):
                yield claim
        finally:
            try:
                if may_be_booked:
                    self.delete_claim(claim_id)
            except renewal.FAILURES as failure:
                LOG.warning("Claim %s is left to expire: %s", claim_id, failure)

    def events(
        self,
        *,
        claim: Claim | str | None = None,
        server_id: str | None = None,
        project_id: str | None = None,
        all_projects: bool = False,
        marker: str | None = None,
        page_size: int | None = None,
    ) -> Iterator[resources.Event]:
        query = _query(project_id, all_projects, marker, page_size)
        for item in self._transport.pages(
            "events", query | _given(claim_id=_id(claim), server_id=server_id)
        ):
            yield resources.Event.existing(**item)

    def get_resources(self) -> resources.Resources:
        """The used, held and free room of every node. For admins."""
        answer = self._transport.request(REPORTS, "GET", "/resources")
        return resources.Resources.existing(**answer.json())

    def headroom(self, *, project_id: str | None = None) -> list[resources.Headroom]:
        """How many more servers of each flavor would fit. For admins."""
        answer = self._transport.request(
            REPORTS, "GET", "/headroom", params=_given(project_id=project_id)
        )
        return [resources.Headroom.existing(**one) for one in answer.json()["flavors"]]

    def _project_of(self, claim: Claim | str) -> str:
        return (claim if isinstance(claim, Claim) else self.get_claim(claim)).project_id

    def _exists(self, claim_id: str) -> bool | None:
        """Whether there is such a claim, or None if the cloud does not say."""
        try:
            self.get_claim(claim_id)
        except exceptions.NotFound:
            return False
        except (*renewal.FAILURES, ValueError):
            return None
        return True

    def _claim(
        self,
        method: str,
        path: str,
        wait: Duration = 0,
        progress: waiting.Progress | None = None,
        **options: Any,
    ) -> Claim:
        answer = waiting.retry(
            lambda: self._transport.request(CLAIMS, method, path, **options),
            _seconds(wait),
            progress,
        )
        return Claim.existing(**answer.json()["claim"], etag=answer.headers["ETag"])


def _given(**fields: Any) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value is not None}


def _id(claim: Claim | str | None) -> str | None:
    return claim.id if isinstance(claim, Claim) else claim


def _path(claim: Claim | str) -> str:
    claim_id = str(_id(claim))
    if not is_uuid(claim_id):
        raise ValueError(f"{claim_id!r} is not a claim's id: find_claim takes names")
    return f"/claims/{claim_id}"


def _seconds(duration: Duration) -> float:
    if isinstance(duration, datetime.timedelta):
        return duration.total_seconds()
    return durations.parse(duration) if isinstance(duration, str) else duration


def _query(
    project_id: str | None, all_projects: bool, marker: str | None, limit: int | None
) -> dict[str, Any]:
    if all_projects and project_id is not None:
        raise exceptions.InvalidOption("all_projects cannot be given with project_id.")
    return _given(
        project_id=project_id,
        all_projects=all_projects or None,
        marker=marker,
        limit=limit,
    )


def _claim_body(**fields: Any) -> dict[str, Any]:
    claim = _given(**fields)
    if "expires_in" in claim:
        claim["expires_in"] = round(_seconds(claim["expires_in"]))
    if isinstance(claim.get("expires_at"), datetime.datetime):
        claim["expires_at"] = claim["expires_at"].astimezone(datetime.UTC).isoformat()
    if claim.get("limits") == {}:
        claim["limits"] = None
    return {"claim": claim}
