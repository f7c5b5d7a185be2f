"""What ``openstack`` asks of a plugin. Every run of it imports this package."""

import argparse
from typing import Any

from placeable_plugin.client import Capacity

API_NAME = "capacity"
API_VERSION_OPTION = "os_capacity_api_version"
DEFAULT_API_VERSION = "1"
API_VERSIONS = ("1",)


def make_client(client_manager: Any) -> Capacity:
    return Capacity(client_manager.sdk_connection)


def build_option_parser(parser: argparse.ArgumentParser) -> argparse.ArgumentParser:
    """The API has capabilities in place of versions, so there is no option."""
    return parser
