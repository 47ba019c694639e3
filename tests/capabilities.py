"""Marks for the tests that need more from the operating system than Windows or macOS has."""

import os
import sys

import pytest

HAS_POSIX_SHELL = os.name == "posix"
GLOO_ENVIRONMENT = {"linux": {"GLOO_SOCKET_IFNAME": "lo"}, "darwin": {"GLOO_SOCKET_IFNAME": "lo0"}}.get(
    sys.platform, {}
)
"""The variables that keep PyTorch's Gloo backend on the loopback interface, where that has a fixed name."""

requires_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="requires fork")
requires_address_space_limit = pytest.mark.skipif(sys.platform != "linux", reason="requires an enforced RLIMIT_AS")
