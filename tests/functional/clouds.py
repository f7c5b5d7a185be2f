"""The sandbox that the tests of one process share."""

import atexit
import os
import pathlib
import shutil
import tempfile

from placeable_plugin.sandbox.cloud import Sandbox

# Tests of one class run together, so the last cloud is the one worth keeping.
# Idle ones would still take memory, heartbeats and upkeep from two small cores.
_current = None


def get(settings):
    """A running sandbox with these settings, in whatever state it was left."""
    global _current
    if _current and _current.site.settings != settings:
        discard()
    if not _current:
        root = pathlib.Path(tempfile.mkdtemp(prefix="placeable-test-"))
        _current = Sandbox.up(root, settings=settings)
    return _current


@atexit.register
def discard():
    global _current
    if _current:
        sandbox, _current = _current, None
        sandbox.down()
        if not os.environ.get("PLACEABLE_TEST_KEEP"):
            shutil.rmtree(sandbox.site.root)
