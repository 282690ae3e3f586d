"""These tests run on the GPU under `make gpu-check`, and on the CPU otherwise. They must import nothing of Jupyter."""

import os

import pytest
import torch

from attnlab.device import best_device


@pytest.fixture(scope="session", autouse=True)
def device():
    if os.environ.get("GPU_CHECK") != "1":
        return torch.device("cpu")
    if best_device().type == "cpu":
        pytest.exit(f"gpu-check needs a GPU, and PyTorch {torch.__version__} finds neither CUDA nor MPS.", returncode=1)
    return best_device()
