import os
from contextlib import suppress
from pathlib import Path

import pytest
from hypothesis import settings

# pytest-qt would stop the whole run on a machine that lacks Qt's system libraries.
with suppress(ImportError):
    import qtpy.QtWidgets  # noqa: F401

    pytest_plugins = ["pytestqt.plugin"]

settings.register_profile(
    "quick", max_examples=30, deadline=None, derandomize=True, database=None
)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def real_data():
    """The folder of other people's files, which are not part of this project."""
    folder = os.environ.get("NAPARI_SPECT_DATA")
    if not folder:
        pytest.skip("NAPARI_SPECT_DATA does not name the folder of real test files")
    return Path(folder)
