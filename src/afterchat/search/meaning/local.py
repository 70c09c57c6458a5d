"""A prepared model, run on this machine's CPU."""

import os
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnxruntime
import tokenizers

from afterchat.search.meaning.cache import Manifest
from afterchat.search.meaning.embedder import Embedding

# Half of the machine, so that catching up is not felt.
_THREADS = min(max((os.cpu_count() or 1) // 2, 1), 4)
# For one text, which a caller mostly waits for.
_PROMPT_THREADS = min(os.cpu_count() or 1, 4)


def _session(folder: Path, threads: int) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    # Its threads would go on using a core each after a text is done.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(folder / "model.onnx", options, ["CPUExecutionProvider"])


class Local:
    batch_size = 16 * _THREADS

    def __init__(self, folder: Path, manifest: Manifest) -> None:
        onnxruntime.disable_telemetry_events()
        # For a batch, threads do more by running several texts at once than by sharing one.
        self.session = _session(folder, 1)
        self.prompt_session = _session(folder, _PROMPT_THREADS) if _PROMPT_THREADS > 1 else self.session
        self.inputs = [node.name for node in self.session.get_inputs()]
        self.tokenizer = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        self.words = np.asarray(np.load(folder / "words.npy", mmap_mode="r")) if "word_vectors" in self.inputs else None
        self.truncation = tokenizers.Truncation(manifest["max_tokens"])
        self.pooling = manifest["pooling"]
        self.matches_tokens = manifest.get("matches_tokens", False)
        self.prefixes = manifest["prefixes"][0], manifest["prefixes"][1]

    def close(self) -> None:
        """Do nothing: the model's memory is freed with this object."""

    def embed(self, texts: Sequence[str], timeout: float) -> list[Embedding]:
        if len(texts) == 1:
            return [self._one(texts[0], is_waited_for=True)]
        if _THREADS == 1:
            return [self._one(text) for text in texts]
        with ThreadPoolExecutor(_THREADS) as threads:
            return list(threads.map(self._one, texts))

    def count_tokens(self, text: str) -> int:
        return len(self.tokenizer.encode(text, padding=None, truncation=self.truncation).ids)

    def _one(self, text: str, *, is_waited_for: bool = False) -> Embedding:
        ids = np.array([self.tokenizer.encode(text, padding=None, truncation=self.truncation).ids], np.int64)
        if self.words is not None:
            rows = self.words[ids]
            feed = {"word_vectors": rows["values"] * rows["scale"][..., None]}
        else:
            known = {"input_ids": ids, "attention_mask": np.ones_like(ids), "position_ids": np.arange(ids.size)[None]}
            feed = {name: known.get(name, np.zeros_like(ids)) for name in self.inputs}
        session = self.prompt_session if is_waited_for else self.session
        states = session.run(None, feed)[0][0]
        if states.ndim == 1:  # The graph pools by itself.
            return Embedding(states)
        pooled = states.mean(axis=0) if self.pooling == "mean" else states[0 if self.pooling == "first" else -1]
        return Embedding(pooled, states if self.matches_tokens else None)
