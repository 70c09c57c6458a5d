"""A small BERT with random weights, as files on disk and as plain numpy to compare with."""

import json
import math

import numpy as np
from safetensors.numpy import load_file, save_file

WORDS = ["[UNK]", "[CLS]", "[SEP]", "red", "green", "fox", "dog", "runs", "sleeps"]
WIDTH, HEADS, LAYERS = 32, 4, 2


def write(folder, *, model_type="bert", first_token=False, seed=0):
    chance, weights = np.random.default_rng(seed), {}
    for name, rows in (("word", len(WORDS)), ("position", 40), ("token_type", 2)):
        weights[f"embeddings.{name}_embeddings.weight"] = chance.normal(size=(rows, WIDTH))
    norms, linears = ["embeddings"], {}
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        norms += [f"{layer}.attention.output", f"{layer}.output"]
        linears |= {
            f"{layer}.attention.{part}": (WIDTH, WIDTH)
            for part in ("self.query", "self.key", "self.value", "output.dense")
        }
        linears |= {f"{layer}.intermediate.dense": (64, WIDTH), f"{layer}.output.dense": (WIDTH, 64)}
    for name in norms:
        weights |= {
            f"{name}.LayerNorm.weight": chance.uniform(0.5, 2, WIDTH),
            f"{name}.LayerNorm.bias": chance.normal(0, 0.1, WIDTH),
        }
    for name, shape in linears.items():
        weights |= {f"{name}.weight": chance.normal(0, 0.12, shape), f"{name}.bias": chance.normal(0, 0.1, shape[0])}
    (folder / "1_Pooling").mkdir(parents=True, exist_ok=True)
    save_file({name: value.astype(np.float32) for name, value in weights.items()}, folder / "model.safetensors")
    shape = {
        "hidden_size": WIDTH,
        "num_attention_heads": HEADS,
        "num_hidden_layers": LAYERS,
        "max_position_embeddings": 40,
    }
    vocabulary = {"vocab": {word: number for number, word in enumerate(WORDS)}, "unk_token": "[UNK]"}
    files = {
        "config.json": {
            "model_type": model_type,
            "hidden_act": "gelu",
            "layer_norm_eps": 1e-12,
            "pad_token_id": 1,
            **shape,
        },
        "1_Pooling/config.json": {"pooling_mode_cls_token": first_token},
        "tokenizer.json": {
            "version": "1.0",
            "added_tokens": [],
            "pre_tokenizer": {"type": "BertPreTokenizer"},
            "post_processor": {"type": "BertProcessing", "cls": ["[CLS]", 1], "sep": ["[SEP]", 2]},
            "model": {
                "type": "WordPiece",
                "continuing_subword_prefix": "##",
                "max_input_chars_per_word": 99,
                **vocabulary,
            },
        },
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    return folder


def reference(folder, text, *, first_position, first_token):
    weights = load_file(folder / "model.safetensors")

    def linear(state, name):
        return state @ weights[f"{name}.weight"].T + weights[f"{name}.bias"]

    def norm(state, name):
        state = (state - state.mean(1, keepdims=True)) / state.std(1, keepdims=True)
        return state * weights[f"{name}.LayerNorm.weight"] + weights[f"{name}.LayerNorm.bias"]

    ids = [1, *map(WORDS.index, text.split()), 2]
    words, positions, types = (
        weights[f"embeddings.{name}_embeddings.weight"] for name in ("word", "position", "token_type")
    )
    state = norm(words[ids] + positions[first_position:][: len(ids)] + types[0], "embeddings")
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        q, k, v = (
            linear(state, f"{layer}.attention.self.{part}").reshape(len(ids), HEADS, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        attention = np.exp(q @ k.swapaxes(1, 2) / math.sqrt(WIDTH / HEADS))
        attended = (attention / attention.sum(2, keepdims=True) @ v).swapaxes(0, 1).reshape(len(ids), WIDTH)
        state = norm(state + linear(attended, f"{layer}.attention.output.dense"), f"{layer}.attention.output")
        inner = linear(state, f"{layer}.intermediate.dense")
        inner = inner * (1 + np.vectorize(math.erf)(inner / math.sqrt(2))) / 2
        state = norm(state + linear(inner, f"{layer}.output.dense"), f"{layer}.output")
    vector = state[0] if first_token else state.mean(0)
    return vector / np.linalg.norm(vector)
