"""Runs the DevStack plugin in a shell that has nothing but what DevStack gives it."""

import pathlib
import re
import shutil
import subprocess

import testtools

CHECKOUT = pathlib.Path(__file__).parents[2]
#: Add a function or a variable only after finding it in DevStack's own source.
FUNCTIONS = (
    *("die", "enable_service", "is_service_enabled", "restart_service"),
    *("inidelete", "iniget", "iniget_multiline", "iniset", "iniset_multiline"),
    *("setup_develop", "wait_for_service"),
)
VARIABLES = (
    *("DEST", "SERVICE_HOST", "SERVICE_PROTOCOL", "SERVICE_TIMEOUT"),
    *("NOVA_CONF", "NOVA_UWSGI_CONF"),
    *("PLACEMENT_BIN_DIR", "PLACEMENT_CONF", "PLACEMENT_UWSGI_CONF"),
    *("PLACEMENT_SERVICE_HOST", "PLACEMENT_SERVICE_PROTOCOL"),
)
MANAGE = "PLACEMENT_BIN_DIR/placeable-manage"


class TestDevStackPlugin(testtools.TestCase):
    def stack(self, **bodies):
        """Run every phase, and return the calls. Each variable's value is its name.

        :param bodies: what a function does besides noting its call
        """
        stubs = "".join(
            f'function {name} {{ echo "{name} $*" >&3; {bodies.get(name, ":")}; }}\n'
            for name in (*FUNCTIONS, MANAGE)
        )
        script = f"""set -eu; exec 3>&1; {stubs}
            source devstack/settings
            for phase in pre-install install post-config extra test-config; do
                source devstack/plugin.sh stack $phase
            done
            source devstack/plugin.sh unstack
            source devstack/plugin.sh clean
        """
        done = subprocess.run(
            [shutil.which("bash"), "--norc", "-c", script],
            cwd=CHECKOUT,
            env={"PATH": "/nonexistent", **{name: name for name in VARIABLES}},
            capture_output=True,
            text=True,
        )
        # A condition that names an unknown command only complains.
        self.assertEqual((0, ""), (done.returncode, done.stderr))
        return done.stdout.splitlines()

    def values(self, calls, option):
        (call,) = (c for c in calls if re.match(rf"iniset\S* \S+ \S+ {option} ", c))
        return call.split()[4:]

    def test_it_takes_the_steps_of_the_operators_guide_in_order(self):
        steps = ("setup_develop", MANAGE, "restart_service")
        self.assertEqual(
            [
                "setup_develop DEST/placeable server",
                f"{MANAGE} --config-file PLACEMENT_CONF db sync",
                "iniset PLACEMENT_UWSGI_CONF uwsgi module "
                "placeable_plugin.ledger.wsgi:application",
                "restart_service devstack@placement-api.service",
                "restart_service devstack@n-sch.service",
                "iniset NOVA_UWSGI_CONF uwsgi module "
                "placeable_plugin.api.wsgi:application",
                "restart_service devstack@n-api.service",
            ],
            [c for c in self.stack() if c.startswith(steps) or "uwsgi module" in c],
        )

    def test_where_no_filters_are_set_it_sets_those_of_the_guide(self):
        guide = (CHECKOUT / "doc/source/operator/install.rst").read_text()
        calls = self.stack()
        for option in ("available_filters", "enabled_filters"):
            self.assertEqual(
                re.findall(rf"{option} = (\S+)", guide), self.values(calls, option)
            )

    def test_it_keeps_the_filters_that_others_have_set(self):
        calls = self.stack(iniget="echo A,B", iniget_multiline="echo a.all b.B")
        self.assertEqual(["A,B,PlaceableFilter"], self.values(calls, "enabled_filters"))
        self.assertEqual(
            ["a.all", "b.B", "placeable_plugin.scheduler.loader.all_filters"],
            self.values(calls, "available_filters"),
        )

    def test_it_stops_at_a_service_that_does_not_come_back(self):
        calls = self.stack(wait_for_service="return 1", die="exit 0")
        self.assertRegex(calls[-1], r"^die \d+ placement-api did not start")
