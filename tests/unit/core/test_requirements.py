import testtools

from placeable_plugin.core import requirements


class TestRequirements(testtools.TestCase):
    def test_a_host_is_refused_with_every_name_that_it_lacks(self):
        requirements.check("Python", "os:path.join")
        names = "os:path.gone", "os:path.join", "no_such_module:name"
        error = self.assertRaises(
            requirements.UnsupportedHost, requirements.check, "Python", *names
        )
        lacks = r"Python, which lacks os:path.gone \(.*\), no_such_module:name \("
        self.assertRegex(str(error), lacks)
        self.assertNotIn("join", str(error))
