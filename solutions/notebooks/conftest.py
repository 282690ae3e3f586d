"""For nbval: without the hub, skip the cells that need GPT-2's download. The rest of their notebook still runs."""

import functools

import pytest

from attnlab import gpt2


@functools.cache
def download_problem() -> str:
    try:
        for name in gpt2.FILES:
            gpt2.fetch("distilgpt2", name)
    except gpt2.LoadError as error:
        return str(error).splitlines()[0]
    return ""


def pytest_runtest_setup(item: pytest.Item) -> None:
    if hasattr(item, "cell") and "download" in item.cell.metadata.get("tags", []) and download_problem():
        pytest.skip(f"The Hugging Face hub is out of reach. {download_problem()}")
