"""A small ModernBERT with random weights, as files on disk and as plain numpy to compare with."""

import json
import math

import numpy as np
from safetensors.numpy import load_file, save_file

from tests.support import tiny_model
from tests.support.tiny_model import WORDS

WIDTH, INNER, HEADS, LAYERS = 32, 48, 2, 3
# A token of a local layer sees so many to each side.
REACH = 2
GLOBAL_BASE, LOCAL_BASE = 1000.0, 10.0


def write(folder, *, is_of_transformers_5=False):
    tiny_model.write(folder)
    chance = np.random.default_rng(0)
    weights = {"embeddings.tok_embeddings.weight": chance.normal(size=(len(WORDS), WIDTH))}
    shapes = {"attn.Wqkv": (3 * WIDTH, WIDTH), "attn.Wo": (WIDTH, WIDTH)}
    shapes |= {"mlp.Wi": (2 * INNER, WIDTH), "mlp.Wo": (WIDTH, INNER)}
    norms = ["embeddings.norm", "final_norm"]
    for number in range(LAYERS):
        weights |= {f"layers.{number}.{name}.weight": chance.normal(0, 0.2, shape) for name, shape in shapes.items()}
        norms += [f"layers.{number}.mlp_norm", f"layers.{number}.attn_norm"]
    weights |= {f"{name}.weight": chance.uniform(0.5, 1.5, WIDTH) for name in norms}
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    config = {
        "model_type": "modernbert",
        "hidden_activation": "gelu",
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": 40,
        "norm_eps": 1e-12,
        "local_attention": 2 * REACH,
    }
    if is_of_transformers_5:
        config["layer_types"] = ["full_attention", "sliding_attention", "full_attention"]
        bases = {"full_attention": GLOBAL_BASE, "sliding_attention": LOCAL_BASE}
        config["rope_parameters"] = {kind: {"rope_theta": base} for kind, base in bases.items()}
    else:
        config |= {"global_attn_every_n_layers": 2, "global_rope_theta": GLOBAL_BASE, "local_rope_theta": LOCAL_BASE}
    (folder / "config.json").write_text(json.dumps(config))
    (folder / "1_Pooling/config.json").write_text('{"pooling_mode": "cls"}')
    return folder


def reference(folder, text):
    """Each token's unit vector."""
    weights = load_file(folder / "model.safetensors")
    ids = [1, *map(WORDS.index, text.split()), 2]
    places = np.arange(len(ids))
    size = WIDTH // HEADS

    def norm(state, name):
        return (state - state.mean(1, keepdims=True)) / state.std(1, keepdims=True) * weights[f"{name}.weight"]

    def rotated(heads, base):
        turns = np.exp(1j * np.outer(places, base ** (-np.arange(0, size, 2) / size)))
        turned = (heads[..., : size // 2] + 1j * heads[..., size // 2 :]) * turns
        return np.concatenate([turned.real, turned.imag], axis=-1)

    state = norm(weights["embeddings.tok_embeddings.weight"][ids], "embeddings.norm")
    for number in range(LAYERS):
        layer, is_local = f"layers.{number}", number % 2
        normed = norm(state, f"{layer}.attn_norm") if number else state
        q, k, v = (normed @ weights[f"{layer}.attn.Wqkv.weight"].T).reshape(-1, 3, HEADS, size).transpose(1, 2, 0, 3)
        base = LOCAL_BASE if is_local else GLOBAL_BASE
        attention = np.exp(rotated(q, base) @ rotated(k, base).swapaxes(1, 2) / math.sqrt(size))
        if is_local:
            attention *= np.abs(places[:, None] - places) <= REACH
        attended = (attention / attention.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(-1, WIDTH)
        state = state + attended @ weights[f"{layer}.attn.Wo.weight"].T
        value, gate = np.split(norm(state, f"{layer}.mlp_norm") @ weights[f"{layer}.mlp.Wi.weight"].T, 2, axis=1)
        value = value * (1 + np.vectorize(math.erf)(value / math.sqrt(2))) / 2
        state = state + (value * gate) @ weights[f"{layer}.mlp.Wo.weight"].T
    state = norm(state, "final_norm")
    return state / np.linalg.norm(state, axis=1, keepdims=True)
