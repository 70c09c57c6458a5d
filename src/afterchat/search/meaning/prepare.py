"""Fetches one model and makes it ready to run. It prints percentages as it goes, and on failure a last line of why."""

import hashlib
import io
import json
import shutil
import sys
from functools import partial
from pathlib import Path
from typing import Any

from filelock import FileLock
from huggingface_hub import HfApi, hf_hub_download, snapshot_download
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils.tqdm import tqdm

from afterchat.search.meaning import bert, cache, modernbert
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
# By sentence-transformers' names.
_POOLINGS = {"cls": "first", "cls_token": "first", "lasttoken": "last", "mean": "mean", "mean_tokens": "mean"}
# Raise it whenever a model with the same settings gives other vectors.
_VECTORS = 1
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
        unfinished = Path(f"{folder}.partial")
        for leftover in (unfinished, folder):
            shutil.rmtree(leftover, ignore_errors=True)
        unfinished.mkdir()
        _build(name, source, unfinished)
        unfinished.rename(folder)


def _download(name: str) -> Path:
    repository, revision = cache.on_the_hub(name)
    download = partial(hf_hub_download, repository, revision=revision)
    try:
        files = {
            file.rfilename for file in HfApi().model_info(repository, revision=revision, timeout=30).siblings or ()
        }
        source = Path(download("config.json")).parent
        for file in files.intersection([*_SETTINGS, "tokenizer.json"]):
            download(file)
        weights = _weights(files, _read(source, "config.json"))
        for file in sorted(files & {weights, f"{weights}_data"}):
            download(file, tqdm_class=_Percentages)
    except EmbeddingsUnavailable:
        raise
    except Exception as error:  # noqa: BLE001  The hub's client has many ways to say that it is offline.
        try:
            source = Path(
                snapshot_download(repository, revision=revision, local_files_only=True, allow_patterns=_SETTINGS[0])
            )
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
    candidates = (_SAFETENSORS, *_ONNX) if bert.can_convert(config) or modernbert.can_convert(config) else _ONNX
    usable = [name for name in candidates if name in files]
    if not usable or "tokenizer.json" not in files:
        raise EmbeddingsUnavailable(
            "it needs tokenizer.json, and model.onnx or the model.safetensors of a BERT, a RoBERTa or a ModernBERT"
        )
    return usable[0]


def _read(source: Path, name: str) -> Any:
    return json.loads((source / name).read_text(encoding="utf-8")) if (source / name).is_file() else {}


def _pooling(settings: dict[str, Any]) -> str:
    """Read how tokens become one vector. Newer files name the mode, and older ones have a switch for each."""
    switched_on = [name for name, is_on in settings.items() if name.startswith("pooling_mode_") and is_on]
    named = settings.get("pooling_mode") or [name.removeprefix("pooling_mode_") for name in switched_on] or "mean"
    mode = named if isinstance(named, str) else " and ".join(named)
    if mode not in _POOLINGS:
        raise EmbeddingsUnavailable(f"it pools by {mode}, which Afterchat does not do; serve it from an endpoint")
    return _POOLINGS[mode]


def _build(name: str, source: Path, folder: Path) -> None:
    config, modules, pooling_config, limits, wrapper = (_read(source, file) for file in _SETTINGS)
    weights = source / _weights(_files_in(source), config)
    if any(module["type"].endswith("Dense") for module in modules):
        raise EmbeddingsUnavailable(
            "it has a dense layer after pooling, which Afterchat does not run; serve it from an endpoint"
        )
    pooling = _pooling(pooling_config)
    room = config.get("max_position_embeddings", _MOST_TOKENS)
    if config.get("model_type") != "bert":
        room -= 2
    max_tokens = min(limits.get("max_seq_length") or _MOST_TOKENS, room, _MOST_TOKENS)
    # Matching tokens gained nothing with the older kinds of model.
    is_modern = weights.name == _SAFETENSORS and modernbert.can_convert(config)
    if is_modern:
        modernbert.convert(weights, config, max_tokens, folder)
    elif weights.name == _SAFETENSORS:
        bert.convert(weights, config, pooling == "first", folder)
    else:
        shutil.copyfile(weights, folder / "model.onnx")
        for data in weights.parent.glob(f"{weights.name}_data"):
            shutil.copyfile(data, folder / data.name)
    shutil.copyfile(source / "tokenizer.json", folder / "tokenizer.json")

    prompts, usual = wrapper.get("prompts", {}), prefixes_for(Path(name).name)
    prefixes = [prompts.get("query") or usual[0], prompts.get("document") or prompts.get("passage") or usual[1]]
    # By content, so that machines that share a store share vectors exactly when they have the same model.
    digest = hashlib.sha256(repr((_VECTORS, pooling, prefixes, max_tokens)).encode())
    with weights.open("rb") as file:
        key = hashlib.file_digest(file, lambda: digest).hexdigest()
    manifest = cache.Manifest(
        key=key, pooling=pooling, max_tokens=max_tokens, prefixes=prefixes, matches_tokens=is_modern
    )
    (folder / cache.MANIFEST).write_text(json.dumps(manifest), encoding="utf-8")


if __name__ == "__main__":
    try:
        prepare(sys.argv[1])
    except EmbeddingsUnavailable as error:
        sys.exit(str(error))
