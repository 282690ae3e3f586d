"""GPT-2 without its attention: load a real checkpoint, and run it around the attention that you pass in."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

__all__ = ["LoadError", "Model", "forward", "head_weights", "load"]

REPOSITORIES = {"distilgpt2": "distilbert/distilgpt2", "gpt2": "openai-community/gpt2"}
FILES = ("config.json", "tokenizer.json", "model.safetensors")
LAYER_PARTS = ("ln_1", "attn.c_attn", "attn.c_proj", "ln_2", "mlp.c_fc", "mlp.c_proj")
# Other values of these settings describe a model that `forward` would run wrongly.
SETTINGS = {"activation_function": "gelu_new", "scale_attn_weights": True, "scale_attn_by_inverse_layer_idx": False}
Attention = Callable[[Tensor, Tensor, Tensor, Tensor, Tensor, int], tuple[Tensor, Tensor]]


class LoadError(Exception):
    """The checkpoint could not be loaded. The message says what failed and how to go on."""

    def _render_traceback_(self) -> list[str]:  # what Jupyter shows in place of a traceback
        return str(self).splitlines()


@dataclass(frozen=True)
class Model:
    layers: int
    heads: int
    eps: float
    tensors: dict[str, Tensor] = field(repr=False)
    tokenizer: Any = field(repr=False)

    def encode(self, text: str) -> Tensor:
        """Text to token ids, (1, T)."""
        return torch.tensor([self.tokenizer.encode(text).ids], dtype=torch.long)

    def words(self, token_ids: Tensor) -> list[str]:
        """The text of each token."""
        return [self.decode(token_id) for token_id in token_ids.flatten()]

    def decode(self, token_ids: Tensor) -> str:
        return self.tokenizer.decode(token_ids.flatten().tolist(), skip_special_tokens=False)


@torch.no_grad()
def forward(model: Model, token_ids: Tensor, attention: Attention, zeroed: Collection[tuple[int, int]] = ()) -> Tensor:
    """Token ids, (B, T), to logits, (B, T, V). Each (layer, head) in `zeroed` adds nothing to its layer's output."""
    tensors, length = model.tensors, token_ids.shape[1]
    if not 1 <= length <= len(tensors["wpe.weight"]):
        raise ValueError(f"This model reads 1 to {len(tensors['wpe.weight']):,} tokens, and your text has {length:,}.")
    if any(layer not in range(model.layers) or head not in range(model.heads) for layer, head in zeroed):
        raise ValueError(f"This model has layers 0 to {model.layers - 1} and heads 0 to {model.heads - 1}: {zeroed}.")

    def weight_and_bias(name: str) -> tuple[Tensor, Tensor]:
        return tensors[f"{name}.weight"], tensors[f"{name}.bias"]

    def norm(name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], *weight_and_bias(name), eps=model.eps)

    def linear(name: str, x: Tensor) -> Tensor:
        weight, bias = weight_and_bias(name)
        return F.linear(x, weight.T, bias)

    stream = F.embedding(token_ids, tensors["wte.weight"])  # (B, T, C)
    stream += F.embedding(torch.arange(length), tensors["wpe.weight"])
    for layer in range(model.layers):
        h = f"h.{layer}"
        w_qkv, b_qkv = weight_and_bias(f"{h}.attn.c_attn")
        w_out, b_out = weight_and_bias(f"{h}.attn.c_proj")
        kept = torch.tensor([(layer, head) not in zeroed for head in range(model.heads)])
        w_out = w_out * kept.repeat_interleave(len(w_out) // model.heads)[:, None]  # each head writes by its own rows
        stream += attention(norm(f"{h}.ln_1", stream), w_qkv, b_qkv, w_out, b_out, model.heads)[0]
        wide = F.gelu(linear(f"{h}.mlp.c_fc", norm(f"{h}.ln_2", stream)), approximate="tanh")  # (B, T, 4C)
        stream += linear(f"{h}.mlp.c_proj", wide)
    return F.linear(norm("ln_f", stream), tensors.get("lm_head.weight", tensors["wte.weight"]))  # (B, T, V)


def head_weights(model: Model, token_ids: Tensor, attention: Attention) -> Tensor:
    """Every head's attention weights, (B, layers, H, T, T). For 1,024 tokens that is 50 MB a layer."""
    seen = []

    def watched(*args: Any) -> tuple[Tensor, Tensor]:
        output, weights = attention(*args)
        seen.append(weights)
        return output, weights

    forward(model, token_ids, watched)
    return torch.stack(seen, dim=1)


def load(source: str | Path = "distilgpt2") -> Model:
    """Load "distilgpt2" or "gpt2", downloading it the first time, or a folder that holds a checkpoint's three files."""
    try:
        paths = [fetch(source, name) for name in FILES]
        return read(*paths)
    except ImportError as error:
        raise LoadError(
            f"Loading GPT-2 needs the package {error.name}, which is not installed. "
            'Run `%pip install huggingface_hub safetensors "tokenizers<1"` in a cell, then try again.'
        ) from error


def fetch(source: str | Path, name: str) -> Path:
    repository = REPOSITORIES.get(source, source) if isinstance(source, str) else ""
    if repository not in REPOSITORIES.values():
        path = Path(source).expanduser() / name
        if not path.is_file():
            raise LoadError(f'There is no {path}. Name "distilgpt2", "gpt2", or a folder with {", ".join(FILES)}.')
        return path
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    cached = try_to_load_from_cache(repository, name)  # once downloaded, the model needs no network
    if isinstance(cached, str):
        return Path(cached)
    try:
        return Path(hf_hub_download(repository, name))
    except Exception as error:  # the client's errors share no base class, and differ between its versions
        raise LoadError(
            f"Could not download {name} of {repository} ({type(error).__name__}: {error})\n"
            f"Try again when you are online. Or fetch {', '.join(FILES)} from https://huggingface.co/{repository} "
            "on another machine, put them in a folder, and load that folder in place of the model's name."
        ) from error


def read(config_path: Path, tokenizer_path: Path, tensors_path: Path) -> Model:
    from safetensors.torch import load_file
    from tokenizers import Tokenizer

    path = config_path
    try:
        config = json.loads(path.read_bytes())
        for setting, value in {"model_type": "gpt2", **SETTINGS}.items():
            if config.get(setting, value) != value:
                raise ValueError(f"its {setting} is {config[setting]!r}, where GPT-2 has {value!r}")
        layers, heads, eps = int(config["n_layer"]), int(config["n_head"]), config.get("layer_norm_epsilon", 1e-5)
        path = tokenizer_path
        tokenizer = Tokenizer.from_str(path.read_text(encoding="utf-8-sig"))
        path = tensors_path
        tensors = {name.removeprefix("transformer."): tensor.float() for name, tensor in load_file(path).items()}
        parts = ["ln_f", *(f"h.{layer}.{part}" for layer in range(layers) for part in LAYER_PARTS)]
        needed = {"wte.weight", "wpe.weight", *(f"{part}.{kind}" for part in parts for kind in ("weight", "bias"))}
        if missing := needed - tensors.keys():
            raise ValueError(f"it lacks {min(missing)}")
        if f"h.{layers}.ln_1.weight" in tensors or tokenizer.get_vocab_size() > len(tensors["wte.weight"]):
            raise ValueError(f"it does not belong with this {config_path.name} and {tokenizer_path.name}")
    except Exception as error:  # tokenizers raises a bare Exception
        raise LoadError(
            f"{path} is damaged, or not part of a GPT-2 checkpoint ({type(error).__name__}: {error}). "
            "Delete it and download it again."
        ) from error
    return Model(layers, heads, eps, tensors, tokenizer)
