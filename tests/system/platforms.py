"""Checks that Afterchat installs from wheels on each system and Python, with the pins and without.

pip judges markers by the interpreter that runs it, whatever --platform says. So uv resolves for each target, and
pip's dry run then looks for a wheel of each version. Only metadata is downloaded. The argument is a project's folder.
"""

import os
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from html import escape
from itertools import product
from pathlib import Path
from typing import NamedTuple

from packaging.requirements import Requirement

UV = [sys.executable, "-m", "uv", "--quiet"]
PYTHONS = ("3.11", "3.12", "3.13", "3.14")
# For the others, uv's word that there is a wheel is taken, which saves a third of the time.
DRY_RUNS = (PYTHONS[0], PYTHONS[-1])
# It has no wheel there. Its own build falls back to plain Python where it finds no compiler.
BUILDS_ITSELF = {("Windows, Arm", "3.11", "pyyaml")}


class System(NamedTuple):
    name: str
    for_uv: str
    for_pip: list[str]
    markers: dict[str, str]
    macos: str = ""


def markers(platform, system, machine, release):
    return {
        "os_name": "nt" if platform == "win32" else "posix",
        "sys_platform": platform,
        "platform_system": system,
        "platform_machine": machine,
        "platform_release": release,
    }


def mac(version, machine):
    triple = f"{machine.replace('arm64', 'aarch64')}-apple-darwin"
    values = markers("darwin", "Darwin", machine, f"{version + 9}.6.0")
    return System(f"macOS {version}, {machine}", triple, [f"macosx_{version}_0_{machine}"], values, f"{version}.0")


def linux(machine):
    tags = [f"manylinux_2_{glibc}_{machine}" for glibc in range(17, 29)] + [f"manylinux2014_{machine}"]
    values = markers("linux", "Linux", machine, "6.1.0-22-generic")
    return System(f"Linux, {machine}", f"{machine}-manylinux_2_28", tags, values)


SYSTEMS = [
    mac(13, "x86_64"),
    mac(13, "arm64"),
    mac(14, "arm64"),
    linux("x86_64"),
    linux("aarch64"),
    System("Windows, x86-64", "x86_64-pc-windows-msvc", ["win_amd64"], markers("win32", "Windows", "AMD64", "11")),
    System("Windows, Arm", "aarch64-pc-windows-msvc", ["win_arm64"], markers("win32", "Windows", "ARM64", "11")),
]


class Failed(Exception):
    pass


def run(command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    if done.returncode:
        raise Failed("\n".join(done.stderr.strip().splitlines()[-8:]))
    return done.stdout


def for_target(lines, system, python):
    """Keep the requirements that apply there. uv itself knows no target's platform_release."""
    values = system.markers | {"python_version": python, "python_full_version": f"{python}.9"}
    kept = []
    for line in lines:
        if line and not line.startswith("#"):
            marker = Requirement(line).marker
            if not marker or marker.evaluate(values):
                kept.append(line.partition(";")[0])
    return "\n".join(kept)


def resolve(needed, pins, system, python, folder):
    """Give each package's wheels, by name and version. As in a real install, a version with only source may win."""
    (folder / "needed.in").write_text(for_target(needed, system, python))
    (folder / "pins.txt").write_text(for_target(pins, system, python))
    command = [*UV, "pip", "compile", "needed.in", "--constraints", "pins.txt", "--format", "pylock.toml"]
    command += ["--python", sys.executable, "--python-version", f"{python}.9", "--python-platform", system.for_uv]
    lock = run(command, cwd=folder, env=os.environ | {"MACOSX_DEPLOYMENT_TARGET": system.macos or "13.0"})
    return {
        (package["name"], package["version"]): [wheel["url"] for wheel in package.get("wheels", [])]
        for package in tomllib.loads(lock)["packages"]
    }


def dry_run(packages, system, python, folder, pip):
    """A page of just these links spares pip the index's long pages, which would take most of the time."""
    links = [f'<a href="{escape(url)}">wheel</a>' for urls in packages.values() for url in urls]
    (folder / "wheels.html").write_text("<!DOCTYPE html>\n" + "\n".join(links))
    command = [sys.executable, pip, "install", "--dry-run", "--no-deps", "--ignore-installed", "--only-binary", ":all:"]
    command += ["--use-feature", "fast-deps", "--no-index", "--find-links", "wheels.html", "--target", "nowhere"]
    command += ["--python-version", f"{python}.9", *(f"--platform={tag}" for tag in system.for_pip)]
    run([*command, *(f"{name}=={version}" for name, version in packages)], cwd=folder)


def faults_of(project, system, python, pip):
    needed = tomllib.loads((project / "pyproject.toml").read_text())["project"]["dependencies"]
    ways = {"pinned": (project / "constraints.txt").read_text().splitlines(), "unpinned": []}
    faults = []
    checked = set()
    with tempfile.TemporaryDirectory() as folder:
        for way, pins in ways.items():
            try:
                packages = {
                    (name, version): urls
                    for (name, version), urls in resolve(needed, pins, system, python, Path(folder)).items()
                    if (name, version) not in checked
                    and (system.name, python, name) not in BUILDS_ITSELF
                    and not any(url.endswith("py3-none-any.whl") for url in urls)
                }
                if lacking := [f"{name} {version}" for (name, version), urls in packages.items() if not urls]:
                    raise Failed(f"No wheel for {', '.join(lacking)}.")
                if packages and python in DRY_RUNS:
                    dry_run(packages, system, python, Path(folder), pip)
                checked.update(packages)
            except Failed as error:
                faults.append(f"{system.name}, Python {python}, {way}:\n{error}\n")
    return faults


def main(project):
    targets = list(product(SYSTEMS, PYTHONS))
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(4) as threads:
        # An older pip downloads every wheel, even in a dry run.
        run([*UV, "pip", "install", "--python", sys.executable, "--compile-bytecode", "--target", folder, "pip>=25.3"])
        results = threads.map(lambda target: faults_of(project, *target, Path(folder, "pip")), targets)
        faults = [fault for result in results for fault in result]
    print(*faults, f"{2 * len(targets) - len(faults)} of {2 * len(targets)} installs resolve to wheels.", sep="\n")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1])))
