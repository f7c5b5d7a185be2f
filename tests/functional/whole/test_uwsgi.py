"""Both WSGI modules under Debian's uWSGI, set up as DevStack does it."""

import concurrent.futures
import functools
import pathlib
import re
import shutil
import sysconfig

import fixtures

from placeable_plugin.sandbox import ports
from placeable_plugin.sandbox.processes import Program
from placeable_plugin.sandbox.site import HOST
from tests.functional.plugin import ROOT
from tests.functional.whole import test_end_to_end

WORKERS = 2
UWSGI = (
    "uwsgi",
    "--plugins=python3",
    # The plugin embeds the system's Python, which cannot use another's own library.
    f"--pythonpath={sysconfig.get_path('purelib')}",
    f"--pythonpath={pathlib.Path(__file__).parents[3]}",
    f"--processes={WORKERS}",
    "--master",
    "--lazy-apps",
    "--need-app",
    "--enable-threads",
    "--thunder-lock",
    "--buffer-size=65535",
    "--add-header=Connection: close",
)


class TestUnderUwsgi(test_end_to_end.EndToEndTestCase):
    backend = "servers"

    def serve(self, service, endpoint, module, **env):
        """Put uWSGI in the place of one of the sandbox's own servers."""
        port = self.sandbox.site.ports[endpoint]
        argv = [*UWSGI, f"--http-socket={HOST}:{port}", f"--module={module}"]
        ready = functools.partial(ports.is_open, port)
        self.sandbox.kill(service)
        self.addCleanup(self.sandbox.kill, service)
        self.sandbox.processes.start([Program(f"{service}-1", argv, ready, env=env)])

    def config_without_the_filter(self):
        etc = self.sandbox.site.etc
        copy = pathlib.Path(self.useFixture(fixtures.TempDir()).path)
        shutil.copy(etc / "nova.conf", copy)
        paste = (etc / "api-paste.ini").read_text()
        self.assertIn(" placeable ", paste)
        (copy / "api-paste.ini").write_text(paste.replace(" placeable ", " "))
        return str(copy)

    def shared_metrics(self, _):
        lines = self.admin.compute.get(f"{ROOT}/metrics").text.splitlines()
        varying = re.compile('_worker_|_lag_|window="5m"')
        return frozenset(line for line in lines if not varying.search(line))

    def test_every_hook_works_and_every_worker_gives_the_same_metrics(self):
        self.nodes("3x4:8192:100")
        self.serve("placement", "placement", "placeable_plugin.ledger.wsgi:application")
        self.serve(
            "api",
            "compute",
            "placeable_plugin.api.wsgi:application",
            OS_NOVA_CONFIG_DIR=self.config_without_the_filter(),
        )
        self.pass_through_every_hook()

        answers = set()

        def every_worker_has_answered():
            with concurrent.futures.ThreadPoolExecutor(WORKERS) as pool:
                answers.update(pool.map(self.shared_metrics, range(WORKERS)))
            return all(
                len(set(re.findall(rf"\[pid: (\d+).*{path}", self.log(service))))
                == WORKERS
                for service, path in (("api", "/metrics"), ("placement", "census"))
            )

        self.wait_for(every_worker_has_answered)
        (answer,) = answers
        self.assertIn(
            'placeable_recent_events{stage="",type="moved",window="1h"} 2.0', answer
        )
