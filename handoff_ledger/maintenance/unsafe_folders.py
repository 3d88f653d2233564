"""Recognising network and cloud-synced folders, where SQLite's write-ahead log can lose or corrupt data.

The log needs memory that all readers share, which a network file system cannot give. A sync client copies the database
and its log at different moments.
"""

import os
import re
import sys
from contextlib import suppress
from hashlib import sha256
from pathlib import Path, PurePath

from handoff_ledger.layout import Layout

_NETWORK_FILE_SYSTEMS = {
    *("nfs", "nfs4", "cifs", "smb3", "smbfs", "afpfs", "afs", "webdav", "davfs", "9p", "vboxsf"),
    *("ceph", "glusterfs", "lustre", "sshfs", "rclone", "s3fs", "gcsfuse", "gvfsd-fuse"),
}
_SYNCED_FOLDER_NAMES = {
    "Dropbox": r"Dropbox( \(.+\))?",
    "OneDrive": r"OneDrive( - .+)?",
    "Google Drive": r"Google Drive|My Drive|Shared drives",
    "iCloud Drive": r"Mobile Documents|iCloud ?Drive",
    "Nextcloud": r"Nextcloud",
    "a cloud storage app": r"CloudStorage",
}
_SYNCED_FOLDER_MARKERS = {"Dropbox": ".dropbox.cache", "Syncthing": ".stfolder"}
_ICLOUD = "Library/Mobile Documents/com~apple~CloudDocs"


def warn_once(layout: Layout) -> str | None:
    """The warning, the first time that this machine finds the database in this folder and the folder is unsafe."""
    folder = layout.database.parent
    # The record lies in the folder itself, so it names the machine and the path that it holds for.
    seen_from = sha256(os.fsencode(f"{_host_name()} {folder}")).hexdigest()[:16]
    checked = layout.local / f"folder-checked-{seen_from}"
    if not layout.database.exists() or checked.exists():
        return None
    with suppress(OSError):
        layout.local.mkdir(exist_ok=True)
        checked.touch()
    if not (where := describe_if_unsafe(folder)):
        return None
    return (
        f"The ledger's database is {where}, where SQLite can corrupt it: {folder}\n"
        "Move the project to a local folder. To share its events, add a remote: handoff remote add NAME URL"
    )


def _host_name() -> str:
    if sys.platform == "win32":
        import socket

        return socket.gethostname()
    return os.uname().nodename  # the same name, and every write is spared importing socket


def describe_if_unsafe(folder: Path) -> str | None:
    return _describe_if_synced(folder) or _describe_if_on_network(folder)


def _describe_if_synced(folder: Path) -> str | None:
    for above in (*reversed(folder.parents), folder):
        services = [service for service, name in _SYNCED_FOLDER_NAMES.items() if re.fullmatch(name, above.name)]
        services += [service for service, marker in _SYNCED_FOLDER_MARKERS.items() if os.path.exists(above / marker)]
        # When iCloud syncs one of these, it stays in the home folder and iCloud Drive gets a link to it.
        if above.name in ("Desktop", "Documents") and os.path.lexists(above.parent / _ICLOUD / above.name):
            services.append("iCloud Drive")
        if services:
            return f"in a folder that {services[0]} syncs"
    return None


def _describe_if_on_network(folder: PurePath) -> str | None:
    import psutil

    if folder.drive.startswith("\\\\"):  # Path.resolve gives a mapped drive this form too
        return "on a network share"
    try:
        mounts = [mount for mount in psutil.disk_partitions(all=True) if folder.is_relative_to(mount.mountpoint)]
    except OSError:  # a warning is no reason to fail a command
        return None
    # Of several mounts at one point, the last is in effect.
    mount = max(reversed(mounts), key=lambda mount: len(mount.mountpoint), default=None)
    if mount and (mount.fstype.removeprefix("fuse.") in _NETWORK_FILE_SYSTEMS or "remote" in mount.opts.split(",")):
        return f"on a network file system ({mount.fstype})"
    return None
