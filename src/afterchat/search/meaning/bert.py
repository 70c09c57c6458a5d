"""Turning a BERT-shaped model's safetensors into an int8 ONNX graph, with no torch.

The table of word vectors stays out of the graph. It is most of a multilingual model, and as a memory-mapped file only
the rows in use are ever read.
"""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It teaches numpy bfloat16, which the weights may be in.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

_CONTRIB = "com.microsoft"
_ROWS_AT_ONCE = 10_000


def can_convert(config: dict[str, Any]) -> bool:
    return (
        config.get("model_type") in ("bert", "roberta", "xlm-roberta")
        and config.get("hidden_act") == "gelu"
        and config.get("position_embedding_type", "absolute") == "absolute"
    )


def convert(weights: Path, config: dict[str, Any], first_token_only: bool, folder: Path) -> None:
    with safe_open(weights, framework="np") as file:
        names = file.keys()
        words = next(name for name in names if name.endswith("embeddings.word_embeddings.weight"))
        prefix = words.removesuffix("embeddings.word_embeddings.weight")
        _save_words(file.get_tensor(words), folder)
        others = {
            name.removeprefix(prefix): file.get_tensor(name).astype(np.float32) for name in names if name != words
        }
    onnx.save(_Graph(others, config).model(first_token_only), folder / "model.onnx")


def _save_words(table: NDArray[Any], folder: Path) -> None:
    rows = np.empty(len(table), [("scale", np.float32), ("values", np.int8, table.shape[1])])
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        part["values"], part["scale"] = _quantise(table[start : start + _ROWS_AT_ONCE].astype(np.float32), 127)
    np.save(folder / "words.npy", rows)


def _quantise(rows: NDArray[np.float32], most: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scale = np.maximum(np.abs(rows).max(axis=1), 1e-12) / most
    return np.rint(rows / scale[:, None]).astype(np.int8), scale.astype(np.float32)


class _Graph:
    """Builds a graph for one text at a time: it needs no mask, and a vector does not depend on its batch."""

    def __init__(self, weights: dict[str, NDArray[np.float32]], config: dict[str, Any]) -> None:
        self.weights, self.config = weights, config
        self.reach: dict[str, NDArray[np.float32]] = {}
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def model(self, first_token_only: bool) -> onnx.ModelProto:
        width, layers = self.config["hidden_size"], self.config["num_hidden_layers"]
        # RoBERTa counts positions from after the padding token's number.
        first = 0 if self.config["model_type"] == "bert" else self.config["pad_token_id"] + 1
        positions = self.weights["embeddings.position_embeddings.weight"][first:]
        places = self.constant(positions + self.weights["embeddings.token_type_embeddings.weight"][0])
        length = self.node("Shape", "word_vectors", start=1, end=2)
        state = self.norm("word_vectors", self.node("Slice", places, self.constant([0]), length), "embeddings")
        for number in range(layers):
            state = self.layer(state, f"encoder.layer.{number}", first_token_only and number == layers - 1)
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info("word_vectors", TensorProto.FLOAT, [1, "tokens", width])],
            [helper.make_tensor_value_info(state, TensorProto.FLOAT, [1, "kept", width])],
            self.constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(_CONTRIB, 1)]
        return helper.make_model(graph, opset_imports=versions, ir_version=8)

    def layer(self, state: str, name: str, first_token_only: bool) -> str:
        # When only the first token's vector is wanted, the last layer need not work out the others.
        asking = self.node("Slice", state, *map(self.constant, ([0], [1], [1]))) if first_token_only else state
        attended = self.node(
            "MultiHeadAttention",
            self.linear(asking, f"{name}.attention.self.query"),
            self.linear(state, f"{name}.attention.self.key"),
            self.linear(state, f"{name}.attention.self.value"),
            domain=_CONTRIB,
            num_heads=self.config["num_attention_heads"],
        )
        state = self.norm(self.linear(attended, f"{name}.attention.output.dense"), asking, f"{name}.attention.output")
        inner = self.node("Gelu", self.linear(state, f"{name}.intermediate.dense"), domain=_CONTRIB)
        return self.norm(self.linear(inner, f"{name}.output.dense"), state, f"{name}.output")

    def linear(self, state: str, name: str) -> str:
        weights, bias = self.weights[f"{name}.weight"], self.constant(self.weights[f"{name}.bias"])
        if state in self.reach:
            # A few of a norm's outputs are far larger than the rest, and would use up the eight bits. Moving half of
            # that onto the weights, as SmoothQuant does, more than halves the error.
            excess = np.sqrt(np.maximum(self.reach[state] / np.median(self.reach[state]), 1))
            state = self.node("Mul", state, self.constant(1 / excess))
            weights = weights * excess
        # Seven bits: without VNNI, an x86 processor's sums of eight-bit products overflow.
        values, scale = _quantise(weights, 63)
        inputs = (state, self.constant(values.T.copy()), self.constant(scale), "", bias)
        return self.node("DynamicQuantizeMatMul", *inputs, domain=_CONTRIB)

    def norm(self, state: str, added: str, name: str) -> str:
        scale, bias = (self.weights[f"{name}.LayerNorm.{part}"] for part in ("weight", "bias"))
        inputs = (self.node("Add", state, added), self.constant(scale), self.constant(bias))
        output = self.node("LayerNormalization", *inputs, epsilon=self.config["layer_norm_eps"])
        self.reach[output] = np.abs(scale) + np.abs(bias)
        return output

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, list) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name
