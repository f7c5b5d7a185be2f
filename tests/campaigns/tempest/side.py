"""Runs Tempest against one cloud, and keeps a file of outcomes for each module."""

import contextlib
import functools
import json
import subprocess
import sys
import time
from concurrent import futures

from placeable_plugin.sandbox.cloud import Sandbox
from placeable_plugin.sandbox.processes import environment
from placeable_plugin.sandbox.site import Settings
from tests.campaigns.tempest import configuration

CLAIMS = "/os-placeable/claims"


class HoldsLost(Exception):
    """The claim that stood by did not come through the run unchanged."""


def run(directory, modules, stock, workers, seconds):
    """A module that is not done within ``seconds`` of the start leaves no file."""
    directory.mkdir(parents=True, exist_ok=True)
    for module in modules:
        (directory / f"{module}.json").unlink(missing_ok=True)
    deadline = time.monotonic() + seconds
    filters = f"filter_scheduler.enabled_filters={configuration.FILTERS}"
    nodes = [f"{configuration.NODES}x64:262144:2000"]
    settings = Settings("deployed", stock, [filters])
    with (
        Sandbox.up(directory / "cloud", nodes, settings) as sandbox,
        contextlib.nullcontext() if stock else _holds_on_every_node(sandbox),
    ):
        env = environment(sandbox.site)
        env["TEMPEST_CONFIG"] = str(configuration.write(sandbox))
        run_module = functools.partial(_run_module, directory, env, deadline)
        pool = futures.ThreadPoolExecutor(workers)
        try:
            list(pool.map(run_module, modules))
        finally:
            pool.shutdown(cancel_futures=True)


@contextlib.contextmanager
def _holds_on_every_node(sandbox):
    """With held room on a node, each of Tempest's writes there has to be checked."""
    compute = sandbox.caller("tenant-a").compute
    shape = {"flavor": "m1.large", "count": configuration.NODES, "spread": True}
    body = {"name": "bystander", "expires_in": 24 * 3600, "shapes": [shape]}
    booked = compute.post(CLAIMS, {"claim": body}).ok()["claim"]
    yield
    after = compute.get(f"{CLAIMS}/{booked['id']}").ok()["claim"]
    if after["counts"] != booked["counts"]:
        raise HoldsLost(f"the claim had {booked['counts']}, and has {after['counts']}")


def _run_module(directory, env, deadline, module):
    file, began = directory / f"{module}.json", time.monotonic()
    argv = [sys.executable, "-m", "tests.campaigns.tempest.worker", module, str(file)]
    with contextlib.suppress(subprocess.TimeoutExpired):
        if began < deadline:
            subprocess.run(argv, env=env, timeout=deadline - began)
    done = f"{len(json.loads(file.read_text()))} outcomes" if file.exists() else "none"
    took = time.monotonic() - began
    print(f"{directory.name}: {module}: {done} in {took:.0f} s", file=sys.stderr)
