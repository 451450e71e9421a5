"""Opens a folder or an object-store URL."""

import pyarrow.fs as pafs


def is_remote(url: str) -> bool:
    return "://" in url


def storage_options(url: str) -> dict[str, str]:
    """What delta-rs needs to reach `url`."""
    return {}


def open_filesystem(url: str) -> pafs.FileSystem:
    """A file system whose root is `url`, an absolute path or a URL."""
    filesystem, root = pafs.FileSystem.from_uri(url) if is_remote(url) else (pafs.LocalFileSystem(), url)
    return pafs.SubTreeFileSystem(root, filesystem)
