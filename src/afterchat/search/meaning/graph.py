"""What building any model's ONNX graph from its safetensors takes, with no torch.

A graph is for one text at a time, so it needs no padding, and a vector does not depend on its batch. The table of word
vectors stays out of it. That is most of a multilingual model, and as a memory-mapped file only the rows in use are
read.
"""

from pathlib import Path
from typing import Any

import ml_dtypes  # noqa: F401  It teaches numpy bfloat16, which the weights may be in.
import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors import safe_open

Weights = dict[str, NDArray[Any]]
INPUT = "word_vectors"
CONTRIB = "com.microsoft"
_ROWS_AT_ONCE = 10_000


def read_weights(file: Path, words_name: str, folder: Path) -> Weights:
    """Save the table of word vectors in the folder, and give the other weights."""
    with safe_open(file, framework="np") as tensors:
        names = tensors.keys()
        words = next(name for name in names if name.endswith(words_name))
        prefix = words.removesuffix(words_name)
        _save_words(tensors.get_tensor(words), folder)
        return {name.removeprefix(prefix): tensors.get_tensor(name) for name in names if name != words}


def _save_words(table: NDArray[Any], folder: Path) -> None:
    rows = np.empty(len(table), [("scale", np.float32), ("values", np.int8, table.shape[1])])
    for start in range(0, len(table), _ROWS_AT_ONCE):
        part = rows[start : start + _ROWS_AT_ONCE]
        part["values"], part["scale"] = quantise(table[start : start + _ROWS_AT_ONCE].astype(np.float32), 127)
    np.save(folder / "words.npy", rows)


def quantise(rows: NDArray[np.float32], most: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    """Give each row as integers from -most to most, and its scale."""
    scale = np.maximum(np.abs(rows).max(axis=1), 1e-12) / most
    return np.rint(rows / scale[:, None]).astype(np.int8), scale.astype(np.float32)


class Graph:
    def __init__(self, weights: Weights, config: dict[str, Any]) -> None:
        self._weights, self.config = weights, config
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[TensorProto] = []

    def weight(self, name: str) -> NDArray[np.float32]:
        return self._weights[name].astype(np.float32)

    def node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"n{len(self.nodes)}"
        self.nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output

    def constant(self, value: Any) -> str:
        array = np.asarray(value, np.int64 if isinstance(value, list | int) else None)
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def save(self, output: str, folder: Path) -> None:
        width = self.config["hidden_size"]
        graph = helper.make_graph(
            self.nodes,
            "encoder",
            [helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, [1, "tokens", width])],
            [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, "kept", width])],
            self.constants,
        )
        versions = [helper.make_opsetid("", 17), helper.make_opsetid(CONTRIB, 1)]
        onnx.save(helper.make_model(graph, opset_imports=versions, ir_version=8), folder / "model.onnx")
