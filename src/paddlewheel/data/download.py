"""Files from the web, kept in Paddle's cache folder."""

from __future__ import annotations

import hashlib
import os
import time
import urllib.parse
from pathlib import Path

from paddlewheel.core.errors import NotFound

_PAUSES = (0.2, 1.0)  # Seconds before the second and the third try.


class Unavailable(NotFound, FileNotFoundError, AssertionError):  # type: ignore[misc]
    """A file is not in the cache and cannot be fetched."""


def cache_folder(*parts: str) -> Path:
    return Path("~/.cache/paddle", *parts).expanduser()


def md5_of(path: str | Path) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.md5(usedforsecurity=False)).hexdigest()


def cached(url: str, folder: str | Path, md5: str | None, download: bool = True, name: str | None = None) -> Path:
    """The path of the file from `url` in `folder`. It is fetched if it is missing or has another checksum."""
    path = Path(folder, name or Path(urllib.parse.urlsplit(url).path).name)
    if path.is_file() and md5 in (None, md5 and md5_of(path)):
        return path
    problem = f"{path} does not have the MD5 sum {md5}" if path.is_file() else f"{path} is missing"
    hint = f"Get {url} and save it as {path}."
    if not download:
        raise Unavailable(f"{problem}, and downloading is turned off.", hint)
    import filelock

    path.parent.mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(f"{path}.lock"):  # The ranks of a job all ask at once.
        if path.is_file() and md5 in (None, md5 and md5_of(path)):
            return path
        partial = Path(f"{path}.partial")
        try:
            _fetch_patiently(url, partial, md5)
            os.replace(partial, path)
        except OSError as error:
            raise Unavailable(f"{problem}, and downloading it failed: {error}.", hint) from None
        finally:
            partial.unlink(missing_ok=True)
    return path


def _fetch_patiently(url: str, path: Path, md5: str | None) -> None:
    """Try again after a broken connection, a busy server or a damaged reply, but not after a refusal such as 404."""
    import http.client
    import urllib.error

    for pause in (*_PAUSES, None):
        try:
            _fetch(url, path)
            if md5 is not None and (found := md5_of(path)) != md5:
                raise OSError(f"what came has the MD5 sum {found}, not {md5}")
            return
        except (OSError, http.client.HTTPException) as error:
            refused = isinstance(error, urllib.error.HTTPError) and error.code < 500 and error.code not in (408, 429)
            if refused or pause is None:
                raise OSError(str(error) or type(error).__name__) from None
            time.sleep(pause)


def _fetch(url: str, path: Path) -> None:
    import urllib.request

    from tqdm import tqdm

    with urllib.request.urlopen(url, timeout=30) as response, open(path, "wb") as file:
        size = int(response.headers.get("Content-Length") or 0)
        with tqdm(total=size or None, unit="B", unit_scale=True, desc=path.stem, disable=None) as bar:
            while chunk := response.read(1 << 20):
                bar.update(file.write(chunk))
        if size and file.tell() != size:
            raise OSError(f"only {file.tell()} of {size} bytes came")
