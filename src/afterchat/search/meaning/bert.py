"""The graph of a BERT, a RoBERTa or an XLM-RoBERTa."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from afterchat.search.meaning.graph import CONTRIB, INPUT, Graph, Weights, quantise, read_weights


def can_convert(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") in ("bert", "roberta", "xlm-roberta")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def convert(weights: Path, config: dict[str, Any], first_token_only: bool, folder: Path) -> None:
    graph = _Bert(read_weights(weights, "embeddings.word_embeddings.weight", folder), config)
    graph.save(graph.encoder(first_token_only), folder)


class _Bert(Graph):
    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        super().__init__(weights, config)
        self.reach: dict[str, NDArray[np.float32]] = {}

    def encoder(self, first_token_only: bool) -> str:
        layers = self.config["num_hidden_layers"]
        # RoBERTa counts positions from after the padding token's number.
        first = 0 if self.config["model_type"] == "bert" else self.config["pad_token_id"] + 1
        positions = self.weight("embeddings.position_embeddings.weight")[first:]
        places = self.constant(positions + self.weight("embeddings.token_type_embeddings.weight")[0])
        length = self.node("Shape", INPUT, start=1, end=2)
        state = self.norm(INPUT, self.node("Slice", places, self.constant([0]), length), "embeddings")
        for number in range(layers):
            state = self.layer(state, f"encoder.layer.{number}", first_token_only and number == layers - 1)
        return state

    def layer(self, state: str, name: str, first_token_only: bool) -> str:
        # When only the first token's vector is wanted, the last layer need not work out the others.
        asking = self.node("Slice", state, *map(self.constant, ([0], [1], [1]))) if first_token_only else state
        attended = self.node(
            "MultiHeadAttention",
            self.linear(asking, f"{name}.attention.self.query"),
            self.linear(state, f"{name}.attention.self.key"),
            self.linear(state, f"{name}.attention.self.value"),
            domain=CONTRIB,
            num_heads=self.config["num_attention_heads"],
        )
        state = self.norm(self.linear(attended, f"{name}.attention.output.dense"), asking, f"{name}.attention.output")
        inner = self.node("Gelu", self.linear(state, f"{name}.intermediate.dense"), domain=CONTRIB)
        return self.norm(self.linear(inner, f"{name}.output.dense"), state, f"{name}.output")

    def linear(self, state: str, name: str) -> str:
        weights, bias = self.weight(f"{name}.weight"), self.constant(self.weight(f"{name}.bias"))
        if state in self.reach:
            # A few of a norm's outputs are far larger than the rest, and would use up the eight bits. Moving half of
            # that onto the weights, as SmoothQuant does, more than halves the error.
            excess = np.sqrt(np.maximum(self.reach[state] / np.median(self.reach[state]), 1))
            state = self.node("Mul", state, self.constant(1 / excess))
            weights = weights * excess
        # Seven bits: without VNNI, an x86 processor's sums of eight-bit products overflow.
        values, scale = quantise(weights, 63)
        inputs = (state, self.constant(values.T.copy()), self.constant(scale), "", bias)
        return self.node("DynamicQuantizeMatMul", *inputs, domain=CONTRIB)

    def norm(self, state: str, added: str, name: str) -> str:
        scale, bias = (self.weight(f"{name}.LayerNorm.{part}") for part in ("weight", "bias"))
        inputs = (self.node("Add", state, added), self.constant(scale), self.constant(bias))
        output = self.node("LayerNormalization", *inputs, epsilon=self.config["layer_norm_eps"])
        self.reach[output] = np.abs(scale) + np.abs(bias)
        return output
