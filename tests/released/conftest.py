import zipfile
from pathlib import Path

import pytest

from classroom import Classroom


@pytest.fixture
def stored(tmp_path, monkeypatch, capsys):
    """What version 0.1.0 wrote: a graded course with marks by hand, and beside it a lesson with its checks.

    stored.zip and names.json must never be made again with a later version.
    """
    with zipfile.ZipFile(Path(__file__).with_name("stored.zip")) as archive:
        archive.extractall(tmp_path)
    monkeypatch.chdir(tmp_path / "course")
    return Classroom(tmp_path / "course", capsys)
