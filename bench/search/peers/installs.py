"""The peers' pinned installs, and the one embedding model that they share."""

import shutil
import subprocess
from pathlib import Path

PYTHON = {
    "basic-memory": ["basic-memory==0.24.1", "fastembed==0.10.0"],
    "mcp-memory-service": ["mcp-memory-service[sqlite]==12.4.0"],
    "mempalace": ["mempalace==3.11.0", "chromadb==1.5.9"],
}
RUNTIME = ["onnxruntime==1.32.0", "tokenizers==0.23.3"]
NODE = ["@modelcontextprotocol/server-memory@2026.8.31", "backlog.md@1.52.0"]

MODEL = "Xenova/all-MiniLM-L6-v2"
REVISION = "751bff37182d3f1213fa05d7196b954e230abad9"
MODEL_FILES = [
    "config.json",
    "onnx/model.onnx",
    "special_tokens_map.json",
    "tokenizer.json",
    "tokenizer_config.json",
    "vocab.txt",
]
DOWNLOAD = """
import sys
from huggingface_hub import snapshot_download
print(snapshot_download(sys.argv[1], revision=sys.argv[2], allow_patterns=sys.argv[3:]))
"""


def install(folder: Path, python312: str) -> None:
    folder = folder.resolve()
    # Two peers keep their vectors in sqlite-vec, and without it basic-memory quietly searches by words.
    probe = [python312, "-c", "import sqlite3; print(hasattr(sqlite3.Connection, 'enable_load_extension'))"]
    if subprocess.check_output(probe, text=True).strip() != "True":
        raise RuntimeError(f"{python312} cannot load SQLite extensions: use a build that can, such as conda-forge's")
    for name, requirements in PYTHON.items():
        subprocess.run([python312, "-m", "venv", folder / name], check=True)
        subprocess.run([folder / name / "bin/python", "-m", "pip", "install", *requirements, *RUNTIME], check=True)
    (folder / "node").mkdir(exist_ok=True)
    subprocess.run(["npm", "install", "--save-exact", "--prefix", folder / "node", *NODE], check=True)
    place_models(folder)


def place_models(folder: Path) -> None:
    """Fill `folder/models` as each peer's own download would fill its cache."""
    # A peer's Python has huggingface_hub already, so the benchmark need not depend on it.
    command = [folder / "basic-memory/bin/python", "-c", DOWNLOAD, MODEL, REVISION, *MODEL_FILES]
    snapshot = Path(subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.splitlines()[-1])
    # FastEmbed looks for this model under the name of its own export.
    fastembed = folder / "models/fastembed/models--Qdrant--all-MiniLM-L6-v2-onnx"
    archives = [folder / "models" / cache / "onnx_models/all-MiniLM-L6-v2/onnx" for cache in ("chroma", "mcp_memory")]
    for target in (fastembed / "snapshots" / REVISION, *archives):
        target.mkdir(parents=True, exist_ok=True)
        for name in MODEL_FILES:
            shutil.copyfile(snapshot / name, target / Path(name).name)
    (fastembed / "refs").mkdir(exist_ok=True)
    (fastembed / "refs/main").write_text(REVISION)
