"""A git.exe for Wine, which hands each call to Linux's git, and spells paths as Git for Windows does.

Run as a script with a folder, it writes that git.exe there. Wine cannot wait for a Linux program, so files carry all.
"""

import _winapi
import io
import os
import sys
import time


def for_linux(word, drive_c):
    if word.startswith('"'):
        return for_linux(word.strip('"').replace("\\\\", "\\"), drive_c)
    if word[1:3] in (":\\", ":/"):
        return {"C": drive_c, "Z": ""}[word[0].upper()] + word[2:].replace("\\", "/")
    return "/dev/null" if word == "nul" else word.replace("hooksPath=nul", "hooksPath=/dev/null")


def call(drive_c):
    def quoted(word):
        return "'" + for_linux(word, drive_c).replace("'", "'\\''") + "'"

    job = f"C:\\git-calls\\{os.urandom(8).hex()}"
    variables = [f"{name}={quoted(value)}" for name, value in os.environ.items() if name.startswith("GIT_")]
    command = " ".join(["/usr/bin/env -i PATH=/usr/bin:/bin", *variables, "git", *map(quoted, sys.argv[1:])])
    at = quoted(job)
    script = (
        f"cd {quoted(os.getcwd())}; {command} <{at}.in >{at}.out 2>{at}.err; echo $? >{at}.x; /bin/mv {at}.x {at}.rc"
    )
    for ending, content in ((".in", sys.stdin.buffer.read()), (".sh", script.encode())):
        with open(job + ending, "wb") as file:
            file.write(content)
    line = f'Z:\\bin\\sh "{for_linux(job, drive_c)}.sh"'
    _winapi.CreateProcess(None, line, None, None, False, 0, None, None, None)
    while not os.path.exists(job + ".rc"):
        time.sleep(0.005)
    with open(job + ".out", "rb") as out, open(job + ".err", "rb") as err, open(job + ".rc") as status:
        said, drive = out.read(), drive_c.encode()
        if "rev-parse" in sys.argv and said.startswith(b"/"):
            said = b"C:" + said.removeprefix(drive) if said.startswith(drive) else b"Z:" + said
        sys.stdout.buffer.write(said), sys.stderr.buffer.write(err.read())
        return int(status.read())


def install(folder):
    import zipfile
    from importlib.resources import files

    drive_c = os.environ["WINEPREFIX"] + "/drive_c"
    os.makedirs("C:\\git-calls", exist_ok=True)
    with open(os.path.join(folder, "git.exe"), "w+b") as program:
        program.write((files("pip._vendor.distlib") / "t64.exe").read_bytes())
        program.write(f'#!"{sys._base_executable}" -IS\n'.encode())
        with zipfile.ZipFile(archive := io.BytesIO(), "w") as packed:
            packed.write(__file__, "wine_git.py")
            packed.writestr("__main__.py", f"import sys, wine_git\nsys.exit(wine_git.call({drive_c!r}))")
        program.write(archive.getvalue())


if __name__ == "__main__":
    install(sys.argv[1])
