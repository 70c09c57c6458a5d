from types import SimpleNamespace

import psutil
import pytest

from afterchat import config
from afterchat.system import synced

pytestmark = pytest.mark.sqlite


@pytest.mark.parametrize(
    ("folder", "marker", "program"),
    [
        ("Dropbox (Acme)", "", "Dropbox"),
        ("box", "box/.dropbox.cache", "Dropbox"),
        ("OneDrive - Acme", "", "OneDrive"),
        ("Library/CloudStorage/GoogleDrive-me@example.com/Meine Ablage", "", "GoogleDrive"),
        ("Library/Mobile Documents/com~apple~CloudDocs", "", "iCloud Drive"),
        ("[work]", "[work]/.stfolder", "Syncthing"),
        ("cloud", "cloud/.sync_0123abcd.db", "Nextcloud or ownCloud"),
        # Dropbox keeps its own settings there.
        ("data", ".dropbox", None),
        ("code/dropbox", "", None),
        ("Documents", "Library/Mobile Documents/com~apple~CloudDocs/Documents", None),
    ],
)
def test_a_synced_folder_is_known_through_a_link(folder, marker, program, tmp_path):
    (tmp_path / folder / "store").mkdir(parents=True)
    (tmp_path / marker).mkdir(parents=True, exist_ok=True)
    (tmp_path / "link").symlink_to(tmp_path / folder / "store")
    found = synced.sync_program(tmp_path / "link/afterchat.db")
    assert (found and found[0]) == program


def test_documents_are_synced_when_icloud_links_to_them(tmp_path):
    (drive := tmp_path / "Library/Mobile Documents/com~apple~CloudDocs").mkdir(parents=True)
    (drive / "Documents").symlink_to(tmp_path / "Documents")
    assert synced.sync_program(tmp_path / "Documents/a/afterchat.db") == ("iCloud Drive", tmp_path / "Documents")


def test_the_nearest_mount_decides(tmp_path, monkeypatch):
    types = {"/": "ext4", tmp_path: "nfs4", tmp_path / "disk": "xfs"}
    mounts = [SimpleNamespace(mountpoint=str(folder), fstype=kind) for folder, kind in types.items()]
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: mounts)
    assert synced.network_file_system(tmp_path / "disk2/afterchat.db") == "nfs4"
    assert synced.network_file_system(tmp_path / "disk/afterchat.db") is None


def test_doctor_says_why_and_how_to_move_the_store(owner):
    assert "folder" not in [one.name for one in owner.diagnose().findings]
    (config.home().parent / ".stfolder").mkdir()
    [finding] = [one for one in owner.diagnose().findings if one.name == "folder"]
    assert finding.result == "warn"
    assert "Syncthing syncs" in finding.detail
    assert f"Move {config.home()} " in finding.fix
