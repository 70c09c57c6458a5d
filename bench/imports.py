"""The time of a large import, beside another installed version's: python -m bench.imports DATA --release COMMAND"""

import argparse
import csv
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_COLUMNS = ("ID", "Title", "Description", "Status", "Priority", "Labels", "Created", "Updated", "Parent", "Comment")
_RUNS = 3


def write_sheet(path: Path, data: Path, rows: int) -> None:
    """Write a tracker's export from real bug reports. A tenth of the rows have a parent, and a tenth a comment."""
    reports = [json.loads(line) for line in (data / "duplicate-bugs" / "corpus.jsonl").read_text().splitlines()]
    chance = random.Random(1)
    with path.open("w", newline="") as file:
        sheet = csv.writer(file)
        sheet.writerow(_COLUMNS)
        for number in range(1, rows + 1):
            report = reports[number % len(reports)]
            texts = [f"{report['title'][:200]} {number}", report["text"][:400]]
            status = chance.choice(["Todo", "Done", "Done", "In Progress", "Backlog"])
            priority = chance.choice(["High", "Medium", "Low"])
            labels = chance.choice(["bug", "ui,bug", ""])
            dates = [f"{year}-0{chance.randint(1, 9)}-{chance.randint(10, 28)} 10:00" for year in (2024, 2025)]
            parent = f"ENG-{chance.randint(1, number - 1)}" if number > 1 and chance.random() < 0.1 else ""
            comment = "Seen again after the upgrade." if chance.random() < 0.1 else ""
            sheet.writerow([f"ENG-{number}", *texts, status, priority, labels, *dates, parent, comment])


def seconds_to_import(command: str, sheet: Path) -> float:
    with tempfile.TemporaryDirectory(prefix="afterchat-imports-") as home:
        off = dict.fromkeys(("AFTERCHAT_EMBEDDINGS", "AFTERCHAT_WARM", "AFTERCHAT_BACKUPS"), "off")
        variables = os.environ | off | {"AFTERCHAT_HOME": home}
        subprocess.run([command, "project", "list"], env=variables, capture_output=True, check=True)
        start = time.perf_counter()
        subprocess.run([command, "import", sheet, "--project", "SHOP"], env=variables, capture_output=True, check=True)
        return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="The folder of retrieval sets.")
    parser.add_argument("--release", action="append", default=[], help="Another version's command.")
    parser.add_argument("--rows", type=int, default=10_000)
    args = parser.parse_args()
    own = str(Path(sys.executable).with_name("afterchat"))
    times: dict[str, list[float]] = {command: [] for command in (own, *args.release)}
    with tempfile.TemporaryDirectory(prefix="afterchat-imports-") as scratch:
        sheet = Path(scratch, "issues.csv")
        write_sheet(sheet, args.data, args.rows)
        for _ in range(_RUNS):
            for command, taken in times.items():
                taken.append(seconds_to_import(command, sheet))
    for command, taken in times.items():
        median = statistics.median(taken)
        ratio = median / statistics.median(times[own])
        print(f"{median:6.1f} s  {1000 * median / args.rows:5.2f} ms a row  {ratio:4.1f} times  {command}")


if __name__ == "__main__":
    main()
