import ctypes
import os
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

import pytest
from radio_support import App


@pytest.fixture
def launch():
    """Starts apps, and kills what is left of them afterwards."""
    with ExitStack() as apps:

        def start(*command):
            app = apps.enter_context(App(*command))
            apps.callback(app.kill)
            return app

        yield start


@pytest.fixture(scope="session")
def soapy_module(tmp_path_factory):
    """Builds the loopback driver, for this process and those that it starts."""
    build, source = tmp_path_factory.mktemp("soapy"), Path(__file__).parent / "soapy_loopback"
    for arguments in (
        ["-S", source, "-B", build, f"-DCMAKE_PREFIX_PATH={sys.prefix}"],
        ["--build", build],
    ):
        result = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
        assert result.returncode == 0, result.stdout + result.stderr
    os.environ["SOAPY_SDR_PLUGIN_PATH"] = str(build)
    # SoapySDR looks for modules only once, and may have done so already.
    return ctypes.CDLL(str(build / "librisloop.so"))


@pytest.fixture
def air(soapy_module, tmp_path):
    """The file through which loopback radios hear each other."""
    path = tmp_path / "air.cf32"
    path.touch()
    return path
