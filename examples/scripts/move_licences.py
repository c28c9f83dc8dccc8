"""Gathers the licences in one folder. Run it with --dry-run, to see its plan and change nothing."""

from pathlib import Path

Path("/repo/licences").mkdir()
for file in list_files(glob="LICENSE-*"):
    name = file["path"]
    if "/" not in name:
        Path("/repo", name).rename(f"/repo/licences/{name}")
