"""`make lab` picks a PyTorch that the machine has, or says where else to go. pip is a mock here."""

from importlib import metadata

import pytest

import install

USUAL = ["2.16.0", "2.15.0", "2.14.1", "2.13.0", "2.12.1", "2.11.0", "2.2.2"]


@pytest.fixture
def installed(monkeypatch):
    def run(usual, cpu=(), linux=False, online=True, small_build_fails=False):
        def on_offer(package, *index):
            return ["25.0"] * online if package == "pip" else list(cpu if index else usual)

        def no_torch(name):
            raise metadata.PackageNotFoundError

        def call(command):
            calls.append(" ".join(command[4:]))
            return small_build_fails and "--no-deps" in command

        calls = []
        monkeypatch.setattr(install, "on_offer", on_offer)
        monkeypatch.setattr(install, "is_linux_without_gpu", lambda: linux)
        monkeypatch.setattr(install.metadata, "version", no_torch)
        monkeypatch.setattr(install.subprocess, "call", call)
        return install.main("teach"), calls

    return run


@pytest.mark.parametrize(
    ("usual", "first_argument"),
    [
        (USUAL, "--constraint"),
        (USUAL[:2], "torch==2.15.0"),
        (USUAL[-2:], "torch==2.11.0"),
        (["3.0.0", "2.12.1"], "torch==2.12.1"),
    ],
    ids=["tested", "Python 3.15", "macOS 13", "too new"],
)
def test_the_closest_pytorch_is_installed(installed, usual, first_argument):
    status, (call,) = installed(usual)
    assert (status, call.split()[0]) == (0, first_argument)


@pytest.mark.parametrize("usual", [["2.2.2"], []], ids=["Intel Mac", "Windows on ARM"])
def test_where_none_fits_one_sentence_points_elsewhere(installed, usual, capsys):
    assert installed(usual) == (1, [])
    (line,) = capsys.readouterr().err.splitlines()
    assert "Colab or Binder" in line


def test_no_network_is_not_blamed_on_the_machine(installed, capsys):
    assert len(installed([], online=False)[1]) == 1
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize("fails", [False, True])
def test_linux_without_a_gpu_tries_the_small_build_and_carries_on(installed, fails):
    status, (small, rest) = installed(USUAL, cpu=["2.16.0+cpu", "2.13.0+cpu"], linux=True, small_build_fails=fails)
    assert (status, small.split()[1], rest.split()[0]) == (0, "torch==2.13.0+cpu", "--constraint")
    assert len(installed(USUAL, cpu=[], linux=True)[1]) == 1
