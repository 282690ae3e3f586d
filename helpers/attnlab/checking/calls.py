"""How the probe calls each kind of answer. Each of these prepares the call, and notes in `facts` what it learns."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Values = dict[str, Any]
Call = Callable[[], Any]


def function(fn: Any, args: Values, options: Values, facts: Values) -> Call:
    values = [_layer(name, value["layer"]) if isinstance(value, dict) else value for name, value in args.items()]
    return lambda: fn(*values, **options)


def _layer(name: str, matrix: Tensor) -> Callable[[Tensor], Tensor]:
    """A stand-in for a callable argument. It is not linear and it mixes tokens, so any change of order shows."""

    def layer(x: Tensor) -> Tensor:
        return torch.tanh((x + 0.5 * x.roll(1, dims=-2)) @ matrix.to(x.dtype))

    layer.__qualname__ = name
    return layer


def module(cls: Any, args: Values, options: Values, facts: Values) -> Call:
    """Build the learner's attention module, look it over, and run it with the case's weights in place of its own."""
    width, heads = args["embed_dim"], args["num_heads"]
    weights = {name: value for name, value in args.items() if "." in name}
    try:
        built = cls(width, heads)
    except ValueError:
        facts["accepts_good_sizes"] = False
        raise
    layers: list[Any] = [getattr(built, name.split(".")[0], None) for name in weights if name.endswith("weight")]
    sizes = [getattr(built, name, None) for name in ("embed_dim", "num_heads", "head_dim")]
    facts["is_module"] = isinstance(built, nn.Module)
    facts["has_sizes"] = None not in sizes
    facts["head_dim_is_int"] = not isinstance(sizes[2], float)
    facts["sizes_right"] = sizes == [width, heads, width // heads]
    facts["has_layers"] = all(isinstance(layer, nn.Linear) for layer in layers)
    if facts["has_layers"]:
        facts["layers_separate"] = len({id(layer.weight) for layer in layers}) == len(layers)
        facts["layers_square"] = all(layer.weight.shape == (width, width) for layer in layers)
        facts["layers_biased"] = all(layer.bias is not None for layer in layers)
        facts["layers_learn"] = all(value.requires_grad for layer in layers for value in layer.parameters())
    if not all(facts.values()):
        return lambda: None
    for bad_sizes in [(width * 3 + 1, 3), (6, 4), (2, 4)]:
        try:
            cls(*bad_sizes)
            facts["refuses_bad_sizes"] = False
        except Exception as error:
            facts["refuses_with_value_error"] = isinstance(error, ValueError)
    built.to(args["x"].dtype)
    return lambda: torch.func.functional_call(built, weights, (args["x"],), options)


def timer(fn: Any, args: Values, options: Values, facts: Values) -> Call:
    """Run a timer on a simulated device with a virtual clock, so that no mark depends on real time."""
    now = busy_until = 100.0
    readings: list[list[bool]] = [[]]  # before the first call and after each: was the device idle at each reading?
    began_idle: list[bool] = []

    def work() -> None:
        nonlocal now, busy_until
        began_idle.append(now >= busy_until)
        now += args["launch"]
        busy_until = max(now, busy_until) + args["seconds"][min(len(began_idle), len(args["seconds"])) - 1]
        readings.append([])

    def synchronize() -> None:
        nonlocal now
        facts["synchronizes"] = True
        now = max(now, busy_until)

    def clock() -> float:
        readings[-1].append(now >= busy_until)
        return now

    def call() -> Any:
        result = fn(work, synchronize, clock, **options)
        warmup, repeats = options.get("warmup", 3), options.get("repeats", 10)
        before, after = readings[warmup:-1], readings[warmup + 1 :]
        facts.setdefault("synchronizes", False)
        facts["calls_fn"] = bool(began_idle)
        facts["reads_clock"] = any(readings)
        facts["warms_up"] = warmup == 0 or len(began_idle) != repeats
        facts["call_count"] = len(began_idle) == warmup + repeats
        facts["one_by_one"] = all(after[:-1])
        facts["starts_clock_first"] = all(before)
        facts["waits"] = all(any(idle) for idle in after)
        facts["starts_idle"] = all(began_idle[warmup:]) and all(any(idle[-1:]) for idle in before)
        return result

    return call


def sampler(fn: Any, args: Values, options: Values, facts: Values) -> Call:
    """An estimate from three samples must scatter. A formula does not, and nor does a fixed number of samples."""

    def call() -> Any:
        result = fn(*args.values(), **options)
        if options and isinstance(result, int | float):
            estimates = [float(fn(size, 3, **options)) for size in range(20, 36)]
            facts["scatters"] = max(estimates) > 1.3 * min(estimates)
        return result

    return call


CALLS = {call.__name__: call for call in (function, module, timer, sampler)}
