"""A fixture that runs a test on every backend that is present, and in the checker."""

import os
from collections.abc import Iterator

import pytest

from ._device import ALL_BACKENDS, Device, backends, open


@pytest.fixture(params=[*ALL_BACKENDS, "checker"])
def kernlet_device(request: pytest.FixtureRequest) -> Iterator[Device]:
    """A new device. A finding of the checker fails the test.

    A backend with no driver is skipped, unless `KERNLET_REQUIRE` names it.
    """
    if request.param == "checker":
        checker = open("soft", check=True)
        yield checker
        report = checker.report()
        # The kernels of a model have no debug data, which is no fault of the test.
        if any(finding["kind"] != "no_debug_data" for finding in report.findings):
            pytest.fail(f"the checker has findings\n\n{report}", pytrace=False)
        return
    if request.param not in [*backends(), *os.environ.get("KERNLET_REQUIRE", "").split(",")]:
        pytest.skip(f"{request.param} has no driver here")
    device = open(request.param)
    yield device
    device.finish()
