"""How often ordinary text is taken for a secret, and what looking costs.

    python -m bench.leaks FOLDER...

Give it folders that hold no live secret. Each line of a JSON Lines file is one text, and any other file is one.
"""

import hashlib
import json
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click

from afterchat.content import leaks


def texts(folder: Path) -> Iterator[tuple[str, bytes]]:
    for file in sorted(one for one in folder.rglob("*") if one.is_file()):
        data = file.read_bytes()
        if file.suffix == ".jsonl":
            for number, line in enumerate(data.splitlines(), 1):
                values = json.loads(line).values()
                yield f"{file}:{number}", "\n".join(map(str, values)).encode(errors="replace")
        elif b"\0" not in data:
            yield str(file), data


def measure(folder: Path) -> None:
    total: Counter[str] = Counter()
    looking_s = hashing_s = 0.0
    for place, text in texts(folder):
        start = time.process_time()
        found = leaks.find(text)
        middle = time.process_time()
        hashlib.sha256(text).digest()
        looking_s += middle - start
        hashing_s += time.process_time() - middle
        total.update(texts=1, size=len(text), alarms=bool(found))
        if found:
            print(f"  {place}: {', '.join(sorted({leak.kind for leak in found}))}")
    megabytes = total["size"] / 1e6
    print(f"{folder}: {total['alarms']} of {total['texts']:,} texts ({megabytes:.1f} MB) would be refused")
    print(f"  {1000 * looking_s / megabytes:.0f} ms a MB, which is {looking_s / hashing_s:.0f} times SHA-256")


@click.command()
@click.argument("folders", nargs=-1, required=True, type=click.Path(exists=True, file_okay=False, path_type=Path))
def main(folders: tuple[Path, ...]) -> None:
    leaks.find(b" " * 2**20)  # It loads the scanner, which is paid once in a process.
    for folder in folders:
        measure(folder)


if __name__ == "__main__":
    main()
