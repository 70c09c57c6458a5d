"""Fetches one model and makes it ready to run. It prints percentages as it goes, and on failure a last line of why."""

import hashlib
import io
import json
import shutil
import sys
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from afterchat.search.meaning import bert, cache
from afterchat.search.meaning.embedder import EmbeddingsUnavailable, prefixes_for

_SETTINGS = (
    "config.json",
    "modules.json",
    "1_Pooling/config.json",
    "sentence_bert_config.json",
    "config_sentence_transformers.json",
)
_SAFETENSORS = "model.safetensors"
_ONNX = ("onnx/model.onnx", "model.onnx", "onnx/model_quantized.onnx", "model_quantized.onnx")
_POOLINGS = {"pooling_mode_cls_token": "first", "pooling_mode_lasttoken": "last"}
_MOST_TOKENS = 512


class _Percentages(tqdm):
    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs | {"disable": False, "file": io.StringIO()})  # type: ignore[no-untyped-call]

    def display(self, *args: Any, **kwargs: Any) -> None:
        if self.total:
            print(min(int(100 * self.n / self.total), 100), flush=True)


def prepare(name: str) -> None:
    folder = cache.folder_for(name)
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if cache.manifest(folder):
            return  # Another process has done it meanwhile.
        source = cache.source_folder(name) or _download(name)
        partial = Path(f"{folder}.partial")
        for leftover in (partial, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        partial.mkdir()
        _build(name, source, partial)
        partial.rename(folder)


def _download(name: str) -> Path:
    try:
        files = {file.rfilename for file in HfApi().model_info(name, timeout=30).siblings or ()}
        source = Path(hf_hub_download(name, "config.json")).parent
        for file in files.intersection([*_SETTINGS, "tokenizer.json"]):
            hf_hub_download(name, file)
        weights = _weights(files, _read(source, "config.json"))
        for file in sorted(files & {weights, f"{weights}_data"}):
            hf_hub_download(name, file, tqdm_class=_Percentages)
    except EmbeddingsUnavailable:
        raise
    except Exception as error:  # noqa: BLE001  The hub's client has many ways to say that it is offline.
        try:
            source = Path(snapshot_download(name, local_files_only=True, allow_patterns=_SETTINGS[0]))
            _weights(_files_in(source), _read(source, "config.json"))
        except (OSError, EmbeddingsUnavailable):
            why = f"it cannot be downloaded ({type(error).__name__}); is this machine offline?"
            if isinstance(error, HfHubHTTPError) and error.response.status_code < 500:
                why = f"huggingface.co answered with HTTP {error.response.status_code}; check its name"
            raise EmbeddingsUnavailable(why) from None
    return source


def _files_in(source: Path) -> set[str]:
    return {name for name in (_SAFETENSORS, *_ONNX, "tokenizer.json") if (source / name).is_file()}


def _weights(files: set[str], config: dict[str, Any]) -> str:
    candidates = (_SAFETENSORS, *_ONNX) if bert.can_convert(config) else _ONNX
    usable = [name for name in candidates if name in files]
    if not usable or "tokenizer.json" not in files:
        raise EmbeddingsUnavailable(
            "it needs tokenizer.json, and model.onnx or a BERT's or RoBERTa's model.safetensors"
        )
    return usable[0]


def _read(source: Path, name: str) -> Any:
    return json.loads((source / name).read_text(encoding="utf-8")) if (source / name).is_file() else {}


def _build(name: str, source: Path, folder: Path) -> None:
    config, modules, pooling_config, limits, wrapper = (_read(source, file) for file in _SETTINGS)
    weights = source / _weights(_files_in(source), config)
    if any(module["type"].endswith("Dense") for module in modules):
        raise EmbeddingsUnavailable(
            "it has a dense layer after pooling, which Afterchat does not run; serve it from an endpoint"
        )
    pooling = next((ours for theirs, ours in _POOLINGS.items() if pooling_config.get(theirs)), "mean")
    if weights.name == _SAFETENSORS:
        bert.convert(weights, config, pooling == "first", folder)
    else:
        shutil.copyfile(weights, folder / "model.onnx")
        for data in weights.parent.glob(f"{weights.name}_data"):
            shutil.copyfile(data, folder / data.name)
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")

    prompts, usual = wrapper.get("prompts", {}), prefixes_for(Path(name).name)
    prefixes = [prompts.get("query") or usual[0], prompts.get("document") or prompts.get("passage") or usual[1]]
    room = config.get("max_position_embeddings", _MOST_TOKENS)
    if config.get("model_type") != "bert":
        room -= 2
    max_tokens = min(limits.get("max_seq_length") or _MOST_TOKENS, room, _MOST_TOKENS)
    # By content, so that machines that share a store share vectors exactly when they have the same model.
    digest = hashlib.sha256(repr((cache.FORMAT, pooling, prefixes, max_tokens)).encode())
    with weights.open("rb") as file:
        key = hashlib.file_digest(file, lambda: digest).hexdigest()
    manifest = cache.Manifest(key=key, pooling=pooling, max_tokens=max_tokens, prefixes=prefixes)
    (folder / cache.MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


if __name__ == "__main__":
    try:
        prepare(sys.argv[1])
    except EmbeddingsUnavailable as error:
        sys.exit(str(error))
