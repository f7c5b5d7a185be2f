"""Tests against a real cloud. ``base`` describes how to write one."""

import os
import unittest

import testtools


def load_tests(loader, standard_tests, pattern):
    """Run the tests that can share a sandbox one after another."""
    found = loader.discover(os.path.dirname(__file__), pattern or "test*.py")
    return unittest.TestSuite(sorted(testtools.iterate_tests(found), key=_cloud))


def _cloud(test):
    return repr(test.settings()) if hasattr(test, "settings") else ""
