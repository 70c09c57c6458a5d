"""Whether a folder is copied by a sync program, or lies on another machine."""

import os
import re
from glob import escape, glob
from pathlib import Path

# What each program keeps at the top of a folder that it syncs. The folder itself may have any name.
_MARKERS = {
    ".dropbox.cache": "Dropbox",
    ".stfolder": "Syncthing",
    ".sync_*.db": "Nextcloud or ownCloud",
    "._sync_*.db": "Nextcloud or ownCloud",
    ".sync/IgnoreList": "Resilio Sync",
    ".tmp.driveupload": "Google Drive",
    ".shortcut-targets-by-id": "Google Drive",
}
_NAMES = {
    r"Dropbox( \(.+\))?": "Dropbox",
    r"OneDrive( - .+)?": "OneDrive",
    r"Google ?Drive|My Drive": "Google Drive",
    r"iCloud ?Drive|Mobile Documents": "iCloud Drive",
    r"Nextcloud\d*": "Nextcloud",
}
_NETWORK_TYPES = re.compile(
    r"nfs\d?|cifs|smb(3|fs)|afpfs|afs|webdav|davfs|9p|drvfs|ceph|lustre|vboxsf"
    r"|fuse\.(sshfs|rclone|s3fs|gcsfuse|glusterfs|ceph-fuse|gvfsd-fuse|onedriver|google-drive-ocamlfuse)"
)


def sync_program(path: Path) -> tuple[str, Path] | None:
    """Name the program that syncs this path, and the top folder that it syncs."""
    for folder in Path(os.path.realpath(path)).parents:
        if program := _program_at(folder):
            return program, folder
    return None


def _program_at(folder: Path) -> str | None:
    for marker, program in _MARKERS.items():
        if glob(f"{escape(str(folder))}/{marker}"):  # noqa: PTH207  It never raises.
            return program
    for name, program in _NAMES.items():
        if re.fullmatch(name, folder.name):
            return program
    if folder.parent.parts[-2:] == ("Library", "CloudStorage"):
        # On macOS, as in GoogleDrive-ACCOUNT.
        return folder.name.partition("-")[0]
    # With "Desktop & Documents Folders" on, both stay where they are, and iCloud Drive has a link to each.
    in_icloud = folder.parent / "Library" / "Mobile Documents" / "com~apple~CloudDocs" / folder.name
    if folder.name in ("Desktop", "Documents") and os.path.islink(in_icloud):  # noqa: PTH114  It never raises.
        return "iCloud Drive"
    return None


def network_file_system(path: Path) -> str | None:
    """Name the type of the file system that holds this path, if that is on the network."""
    import psutil

    # On Windows this also turns a mapped drive into its \\server\share.
    real = Path(os.path.realpath(path))
    if real.drive.startswith("\\\\"):
        return "a Windows share"
    # Of two mounts at one place, the later hides the earlier.
    types = {Path(mount.mountpoint): mount.fstype for mount in psutil.disk_partitions(all=True)}
    nearest = next((types[folder] for folder in real.parents if folder in types), "")
    return nearest if _NETWORK_TYPES.fullmatch(nearest) else None
