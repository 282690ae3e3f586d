"""Install the course into the environment that runs this, with a PyTorch that fits the machine.

The Makefile calls it with the extras that it wants: `install.py teach,gpt2`. It needs only Python and pip.
"""

import platform
import re
import shutil
import subprocess
import sys
import tomllib
from importlib import metadata
from pathlib import Path

ROOT = Path(__file__).parent.parent
PIP = [sys.executable, "-m", "pip"]
CPU_INDEX = ["--index-url", "https://download.pytorch.org/whl/cpu"]


def on_offer(package: str, *index: str) -> list[str]:
    """The versions that pip could install on this machine. None at all if the index cannot be reached."""
    command = [*PIP, "index", "versions", package, "--retries", "1", "--timeout", "10", *index]
    listed = re.search(r"Available versions: (.*)", subprocess.run(command, capture_output=True, text=True).stdout)
    return listed[1].split(", ") if listed else []


def release(version: str) -> tuple[int, ...]:
    return tuple(int(number) for number in re.findall(r"\d+", version.partition("+")[0]))


def tested_version() -> str:
    return re.findall(r"^torch==(\S+)", (ROOT / "constraints.txt").read_text(encoding="utf-8"), re.MULTILINE)[0]


def closest_fit(versions: list[str]) -> str | None:
    """Of those that pyproject.toml allows: the tested one, or else the next newer, or else the newest older one."""
    needs = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]["dependencies"]
    lowest, too_high = re.findall(r"torch>=([\d.]+),<([\d.]+)", " ".join(needs))[0]
    allowed = [version for version in versions if release(lowest) <= release(version) < release(too_high)]
    allowed.sort(key=lambda version: (release(version), "+cpu" not in version))
    newer = [version for version in allowed if release(version) >= release(tested_version())]
    return newer[0] if newer else allowed[-1] if allowed else None


def is_linux_without_gpu() -> bool:
    """There, PyTorch's usual build brings several GB of GPU libraries for nothing."""
    return sys.platform == "linux" and not shutil.which("nvidia-smi")


def choose_torch() -> tuple[str | None, list[str]]:
    """A version, and the options for the index that has it."""
    usual = closest_fit(on_offer("torch"))
    if usual and "+cpu" not in usual and is_linux_without_gpu():
        small = closest_fit(on_offer("torch", *CPU_INDEX))
        if small and release(small) == release(usual):
            return small, CPU_INDEX
    return usual, []


def main(extras: str) -> int:
    try:
        version: str | None = metadata.version("torch")
    except metadata.PackageNotFoundError:
        version, index = choose_torch()
        if index and subprocess.call([*PIP, "install", "--no-deps", f"torch=={version}", *index]):
            print("The small build of PyTorch could not be installed, so the usual one is.")
    if version is None and on_offer("pip"):  # with no network, pip's own message below is the better one
        machine = f"Python {platform.python_version()} on {platform.platform(terse=True)} ({platform.machine()})"
        print(f"No recent PyTorch exists for {machine}, so use Colab or Binder: see docs/learners.md.", file=sys.stderr)
        return 1
    # The other tested versions go with the tested PyTorch. Where that does not exist, they may not either.
    wanted = ["--constraint", str(ROOT / "constraints.txt")]
    if version and release(version) != release(tested_version()):
        wanted = [f"torch=={version.partition('+')[0]}"]
    return subprocess.call([*PIP, "install", *wanted, "--editable", f"{ROOT}[{extras}]"])


if __name__ == "__main__":
    sys.exit(main(sys.argv[1]))
