"""The programs of bench/networks in PyTorch. Each is a function of its inputs by name.

torch.compile takes a program whole, but of one with a loop only the step, since it would unroll
the loop. The wave equation is left out: its peers are C by hand and JAX.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from networks_peers import Call, Named, part
from networks_shared import BLUR, CORNERS, PRIMES, STRIDES, solid_energy, spread
from torch import Tensor

VERSION = f"{torch.__version__}{', MKL' if torch.backends.mkl.is_available() else ''}"
FAR_SIDES, MULTIPLIERS = torch.from_numpy(CORNERS), torch.from_numpy(PRIMES)


def dense(v: Named, name: str, x: Tensor) -> Tensor:
    return F.linear(x, v[f"model.{name}.weight"].T, v[f"model.{name}.bias"])


def gpt(v: Named) -> Tensor:
    def norm(name: str, x: Tensor) -> Tensor:
        return F.layer_norm(x, x.shape[-1:], v[f"model.{name}.gain"], v[f"model.{name}.bias"])

    h = F.embedding(v["text"][:, :-1], v["model.characters"]) + v["model.places"]
    for k in range(4):
        qkv = dense(v, f"{k}.qkv", norm(f"{k}.first", h)).chunk(3, 2)
        heads = [x.unflatten(2, (4, -1)).transpose(1, 2) for x in qkv]
        x = F.scaled_dot_product_attention(*heads, is_causal=True)
        h = h + dense(v, f"{k}.mix", x.transpose(1, 2).flatten(2))
        h = h + dense(v, f"{k}.narrow", F.gelu(dense(v, f"{k}.widen", norm(f"{k}.second", h))))
    logits = norm("last", h) @ v["model.predict"]
    return F.cross_entropy(logits.flatten(0, 1), v["text"][:, 1:].flatten())


def resnet(v: Named) -> Tensor:
    def unit(k: int, x: Tensor, stride: int) -> Tensor:
        kernel, gain, bias = (v[f"model.{k}.{name}"] for name in ("kernel", "gain", "bias"))
        x = F.conv2d(x, kernel, None, stride, kernel.shape[-1] // 2)
        return F.batch_norm(x, v[f"running.{k}.mean"], v[f"running.{k}.var"], gain, bias, True)

    units = itertools.count()
    h = F.relu(unit(next(units), v["images"], 1))
    for stride in STRIDES:
        y = F.relu(unit(next(units), h, stride))
        y = unit(next(units), y, 1)
        h = F.relu(y + (unit(next(units), h, stride) if stride > 1 else h))
    return F.cross_entropy(dense(v, "classes", h.mean((2, 3))), v["labels"])


def forces(v: Named) -> Tensor:
    x, i, j = v["positions"], v["to"], v["from"]
    d = x.index_select(0, i) - x.index_select(0, j)
    r = torch.linalg.vector_norm(d - 8.8 * (d / 8.8).round(), dim=1, keepdim=True)
    basis = (-10 * (r - torch.linspace(0, 2, 32)).square()).exp()
    fade = torch.where(r < 2, 0.5 * ((r * (math.pi / 2)).cos() + 1), 0)
    h = F.embedding(v["species"], v["model.species"])
    for k in range(3):
        weights = dense(v, f"{k}.filter", F.silu(dense(v, f"{k}.expand", basis))) * fade
        messages = dense(v, f"{k}.send", h).index_select(0, j) * weights
        h = h + dense(v, f"{k}.update", F.silu(torch.zeros_like(h).index_add(0, i, messages)))
    return dense(v, "energy", F.silu(dense(v, "hidden", h))).sum()


def force_loss(v: Named) -> Tensor:
    slope = torch.func.grad(lambda x: forces(v | {"positions": x}))(v["positions"])
    return F.mse_loss(-slope, v["target"])


def attention(v: Named) -> Tensor:
    return F.scaled_dot_product_attention(*v["model.qkv"][:, None], is_causal=True).square().sum()


def diffuse(u: Tensor, rate: Tensor) -> Tensor:
    return spread(u, F.pad(u, (1,) * 6), rate)


def heat3d(v: Named, step: Callable) -> Tensor:
    u, rate = v["start"], 0.1 * v["model.diffusivity"].sigmoid()
    for _ in range(50):
        u = step(u, rate)
    return u.square().sum()


def conv3d(v: Named) -> Tensor:
    return F.conv3d(v["model.volumes"], v["model.kernel"], padding=1).square().sum()


def optics(v: Named) -> Tensor:
    far = torch.fft.fft2(torch.complex(v["model.phase"].cos(), v["model.phase"].sin()))
    return F.mse_loss((far.real.square() + far.imag.square()) / far.numel(), v["target"])


def topk(v: Named) -> Tensor:
    return v["model.scores"].topk(16).values.square().sum()


def ctc(v: Named) -> Tensor:
    logs, labels = dense(v, "classes", v["model.frames"]).log_softmax(-1), v["labels"]
    batch, length = labels.shape
    return F.ctc_loss(logs, labels, [len(logs)] * batch, [length] * batch, reduction="sum") / batch


def radiance(v: Named) -> Tensor:
    def look_up(table: Tensor, points: Tensor) -> Tensor:
        cell = points.floor()
        weights = torch.where(FAR_SIDES > 0, points - cell, 1 - (points - cell)).prod(2, True)
        rows = ((cell.long() + FAR_SIDES) * MULTIPLIERS).sum(2) % len(table)
        return (weights * table.index_select(0, rows.flatten()).view(*rows.shape, -1)).sum(1)

    points = (v["origins"] + v["depths"] * v["directions"]).reshape(-1, 1, 3)
    levels = [look_up(v[f"model.table.{k}"], points * (16 << k)) for k in range(4)]
    h = dense(v, "hidden", torch.cat(levels, 1)).relu()
    h = dense(v, "field", h).view(*v["depths"].shape[:2], 4)
    thickness = F.softplus(h[..., :1]) * (4 / h.shape[1])
    seen = (thickness - thickness.cumsum(1)).exp() * (1 - (-thickness).exp())
    return F.mse_loss((seen * h[..., 1:].sigmoid()).sum(1), v["colours"])


def balance(g: Tensor, cost: Tensor) -> tuple[Tensor, Tensor]:
    f = -BLUR * (((g - cost) / BLUR).logsumexp(1, True) - math.log(cost.shape[1]))
    return f, -BLUR * (((f - cost) / BLUR).logsumexp(0, True) - math.log(cost.shape[0]))


def sinkhorn(v: Named, step: Callable) -> Tensor:
    x, y = v["model.sources"], v["model.targets"]
    cost = x.square().sum(1, True) + y.square().sum(1) - 2 * x @ y.T
    g = torch.zeros(1, len(y), requires_grad=True)
    for _ in range(20):
        f, g = step(g, cost)
    return (((f + g - cost) / BLUR).exp() * cost).mean()


def advance(h: Tensor, rates: Tensor, *now: Tensor) -> tuple[Tensor, Tensor]:
    x, dt, b, c = now
    h = (dt[..., None] * rates).exp() * h + (dt * x)[..., None] * b[:, None]
    return h, (h * c[:, None]).sum(2)


def state_space(v: Named, step: Callable) -> Tensor:
    u = F.rms_norm(v["sequence"], v["sequence"].shape[-1:], eps=1e-5)
    x, rates = F.silu(dense(v, "signal", u)), -v["model.log_rates"].exp()
    driving = x, F.softplus(dense(v, "interval", x) - 3), dense(v, "write", x), dense(v, "read", x)
    h, ys = torch.zeros(u.shape[1], *rates.shape, requires_grad=True), []
    for now in zip(*(series.unbind() for series in driving), strict=True):
        h, y = step(h, rates, *now)
        ys.append(y)
    y = (torch.stack(ys) + v["model.skip"] * x) * F.silu(dense(v, "gate", u))
    return F.mse_loss(dense(v, "project", y), v["target"])


def tensors(inputs: Named, prefix: str, channels_last: bool = False) -> Named:
    layouts = {4: torch.channels_last, 5: torch.channels_last_3d} if channels_last else {}
    return {
        name: torch.from_numpy(x)
        .clone(memory_format=layouts.get(x.ndim, torch.contiguous_format))
        .requires_grad_(name.startswith(prefix))
        for name, x in inputs.items()
    }


def training(row: str, loss_of: Callable, v: Named) -> Call:
    model = list(part(v, "model.").values())
    if row == "gpt":
        optimiser = torch.optim.AdamW(model, 1e-3, (0.9, 0.99), 1e-8, 0.1, fused=True)
        groups = {"mean": "exp_avg", "square": "exp_avg_sq"}
    else:
        optimiser = torch.optim.SGD(model, 0.01, 0.9, fused=True)
        groups = {"velocity": "momentum_buffer"}

    def results(loss: Tensor) -> dict[str, list[Tensor]]:
        found = {group: [optimiser.state[p][key] for p in model] for group, key in groups.items()}
        running = list(part(v, "running.").values())
        return found | {"value": [loss], "model": model} | ({"running": running} if running else {})

    def call() -> Any:
        optimiser.zero_grad()
        loss = loss_of(v)
        loss.backward()
        if row == "gpt":
            torch.nn.utils.clip_grad_norm_(model, 1, foreach=True)
        optimiser.step()
        return partial(results, loss)

    return call


def gradient(f: Callable, v: Named) -> Call:
    varying = [x for x in v.values() if x.requires_grad]

    def call() -> Any:
        value = f(v)
        slopes = torch.autograd.grad(value, varying, materialize_grads=True)
        return lambda: {"value": [value], "gradient": list(slopes)}

    return call


PLAIN = {f.__name__: f for f in (forces, force_loss, attention, optics, topk, ctc, radiance)}
LOOPS: dict[str, tuple[Callable, Callable]] = {
    "heat3d": (heat3d, diffuse),
    "sinkhorn": (sinkhorn, balance),
    "state_space": (state_space, advance),
}


def idioms(row: str, inputs: Named, peer: str) -> Iterator[tuple[str, Call]]:
    def prepared(f: Callable) -> Callable:
        return torch.compile(f, dynamic=False) if peer == "torch-compile" else f

    prefix = "positions" if row == "forces" else "model."
    v = tensors(inputs, prefix)
    layouts = {"channels first": v, "channels last": tensors(inputs, prefix, channels_last=True)}
    if row == "gpt":
        yield "plain", training(row, prepared(gpt), v)
    elif row == "resnet":
        yield from ((name, training(row, prepared(resnet), x)) for name, x in layouts.items())
    elif row == "conv3d":
        yield from ((name, gradient(prepared(conv3d), x)) for name, x in layouts.items())
    elif row == "elasticity":
        for name, by_matmul in ("matmul", True), ("written out", False):
            yield name, gradient(prepared(partial(solid_energy, torch, by_matmul=by_matmul)), v)
    elif row in LOOPS:
        loop, step = LOOPS[row]
        yield "loop", gradient(partial(loop, step=prepared(step)), v)
    elif row in PLAIN:
        yield "plain", gradient(prepared(PLAIN[row]), v)
