"""The graph of a ModernBERT: rotary positions, attention that is mostly local, and gated inner layers."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning.graph import CONTRIB, INPUT, Graph, quantise, read_weights

# A few of this model's activations are far larger than the rest. With one scale for a whole text, as BERT's graph has,
# they would use up the eight bits. So each block of so many values has a scale of its own.
_BLOCK = 128
_IN_INT8 = 4


def can_convert(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") == "modernbert"
        and config.get("hidden_activation") == "gelu"
        and not any(config.get(f"{part}_bias") for part in ("attention", "mlp", "norm"))
    )


def convert(weights: Path, config: dict[str, Any], most_tokens: int, folder: Path) -> None:
    graph = _ModernBert(read_weights(weights, "embeddings.tok_embeddings.weight", folder), config)
    graph.save(graph.encoder(most_tokens), folder)


class _ModernBert(Graph):
    def encoder(self, most_tokens: int) -> str:
        length = self.node("Shape", INPUT, start=1, end=2)
        places = np.arange(most_tokens)
        is_near = np.abs(places[:, None] - places) <= self.config["local_attention"] // 2
        mask = self.constant(np.where(is_near, 0, -1e9).astype(np.float32)[None, None])
        ends = self.node("Concat", length, length, axis=0)
        masks = {
            "full_attention": "",
            "sliding_attention": self.node("Slice", mask, self.constant([0, 0]), ends, self.constant([2, 3])),
        }
        rotations = {kind: self.rotation(kind, places) for kind in masks}
        state = self.norm(INPUT, "embeddings.norm")
        for number, kind in enumerate(self.kinds_of_layers()):
            name = f"layers.{number}"
            normed = self.norm(state, f"{name}.attn_norm") if number else state
            state = self.node("Add", state, self.attention(normed, f"{name}.attn", rotations[kind], masks[kind]))
            state = self.node("Add", state, self.inner(self.norm(state, f"{name}.mlp_norm"), f"{name}.mlp"))
        return self.norm(state, "final_norm")

    def kinds_of_layers(self) -> list[str]:
        if kinds := self.config.get("layer_types"):
            return list(kinds)
        every = self.config["global_attn_every_n_layers"]
        layers = range(self.config["num_hidden_layers"])
        return ["sliding_attention" if number % every else "full_attention" for number in layers]

    def rotation(self, kind: str, places: NDArray[np.int64]) -> list[str]:
        """Give the inputs of a rotary embedding: the first position, and the cosines and sines of all."""
        # Version 5 of transformers has moved this setting.
        if by_kind := self.config.get("rope_parameters"):
            base = by_kind[kind]["rope_theta"]
        else:
            own = self.config.get("local_rope_theta") if kind == "sliding_attention" else None
            base = own or self.config["global_rope_theta"]
        size = self.config["hidden_size"] // self.config["num_attention_heads"]
        angles = np.outer(places, float(base) ** (-np.arange(0, size, 2) / size))
        return [self.constant([0]), *(self.constant(part(angles).astype(np.float32)) for part in (np.cos, np.sin))]

    def attention(self, state: str, name: str, rotation: list[str], mask: str) -> str:
        query, key, value = self.linears(state, f"{name}.Wqkv", 3)
        query, key = (self.node("RotaryEmbedding", one, *rotation, domain=CONTRIB) for one in (query, key))
        heads = self.config["num_attention_heads"]
        attended = self.node("MultiHeadAttention", query, key, value, "", "", mask, domain=CONTRIB, num_heads=heads)
        return self.linear(attended, self.weight(f"{name}.Wo.weight"))

    def inner(self, state: str, name: str) -> str:
        value, gate = self.linears(state, f"{name}.Wi", 2)
        gated = self.node("Mul", self.node("Gelu", value, domain=CONTRIB), gate)
        return self.linear(gated, self.weight(f"{name}.Wo.weight"))

    def linears(self, state: str, name: str, count: int) -> list[str]:
        return [self.linear(state, part) for part in np.split(self.weight(f"{name}.weight"), count)]

    def linear(self, state: str, weights: NDArray[np.float32]) -> str:
        outputs, inputs = weights.shape
        blocks = np.pad(weights, [(0, 0), (0, -inputs % _BLOCK)]).reshape(-1, _BLOCK)
        values, scales = quantise(blocks, 127)
        unsigned = (values.astype(np.int16) + 128).astype(np.uint8).reshape(outputs, -1, _BLOCK)
        given = (state, self.constant(unsigned), self.constant(scales.reshape(outputs, -1)))
        shape = {"K": inputs, "N": outputs, "bits": 8, "block_size": _BLOCK}
        return self.node("MatMulNBits", *given, domain=CONTRIB, accuracy_level=_IN_INT8, **shape)

    def norm(self, state: str, name: str) -> str:
        scale = self.constant(self.weight(f"{name}.weight"))
        return self.node("LayerNormalization", state, scale, epsilon=self.config["norm_eps"])
