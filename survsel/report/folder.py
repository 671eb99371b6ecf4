"""Replace a folder's report as a whole, and touch no file that is not ours.

A manifest in the folder holds the hash of every file we wrote. A file is ours only while it still
has that hash, so a Word document that its author has edited is never overwritten.
"""

import hashlib
import json
import os
import shutil
import tempfile
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from survsel.errors import InputError

MANIFEST = ".survsel-files.json"


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def recorded(folder: Path) -> dict[str, list[str]]:
    """The files that we last wrote here, with their hashes."""
    try:
        files = json.loads((folder / MANIFEST).read_bytes())["files"]
        return {name: list(digests) for name, digests in files.items()}
    except (OSError, ValueError, KeyError, TypeError, AttributeError):
        return {}


def _ours(folder: Path) -> dict[str, str]:
    """The hash, by name, of each file that we wrote and that nobody has changed since."""
    written = recorded(folder)
    found = {
        name: _digest(path.read_bytes())
        for name in written
        if (path := folder / name).is_file()
        and not path.is_symlink()
        and path.resolve().is_relative_to(folder.resolve())
    }
    return {name: digest for name, digest in found.items() if digest in written[name]}


def is_input(path: Path, inputs: Collection[Path]) -> bool:
    return path.exists() and any(given.exists() and path.samefile(given) for given in inputs)


def check(folder: Path, names: Iterable[str], inputs: Collection[Path] = ()) -> None:
    """Refuse unless each of `names` can be written without losing anything."""
    try:
        ours = _ours(folder)
        for name in names:
            path = folder / name
            parent = next(parent for parent in path.absolute().parents if parent.exists())
            if not parent.is_dir():
                raise InputError(f"'{parent}' is a file, not a folder. Choose another --out.")
            if not os.access(parent, os.W_OK):
                raise InputError(f"The folder '{parent}' is read-only. Choose another --out.")
            if is_input(path, inputs):
                raise InputError(
                    f"The report would overwrite its own input, '{path}'. Choose another --out."
                )
            if os.path.lexists(path) and name not in ours:
                raise InputError(
                    f"'{path}' was edited, or was not written by survsel, so it is not replaced. "
                    "Rename or move it, or choose another --out."
                )
    except OSError as error:
        raise InputError(f"Cannot use '{folder}': {error}. Choose another --out.") from error


def _manifest(*versions: Mapping[str, str]) -> bytes:
    files: dict[str, list[str]] = {}
    for version in versions:
        for name, digest in version.items():
            files.setdefault(name, []).append(digest)
    return json.dumps({"version": 1, "files": files}, indent=1, sort_keys=True).encode()


def _put(path: Path, content: bytes) -> Path:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    return path


def _swap(
    folder: Path,
    stage: Path,
    files: Mapping[str, bytes],
    old: Mapping[str, str],
    kept: Mapping[str, str],
) -> None:
    """Write everything aside, then rename it into place; put the old files back on any failure."""
    new = {name: _digest(content) for name, content in files.items()}
    for name, content in files.items():
        _put(stage / "new" / name, content)
    for name in [*old, MANIFEST]:
        if (folder / name).exists():
            _put(stage / "old" / name, (folder / name).read_bytes())
    # While files change the manifest owns both versions, so that after a power cut the next run
    # may replace either.
    during = _put(stage / "during", _manifest(kept, old, new))
    after = _put(stage / "after", _manifest(kept, new))
    touched = [MANIFEST]
    try:
        os.replace(during, folder / MANIFEST)
        for name in {**new, **old}:
            touched.append(name)
            if name in new:
                (folder / name).parent.mkdir(exist_ok=True)
                os.replace(stage / "new" / name, folder / name)
            else:
                (folder / name).unlink()
        os.replace(after, folder / MANIFEST)
    except BaseException:
        for name in reversed(touched):
            with suppress(OSError):  # the file that could not be replaced is still the old one
                if (stage / "old" / name).exists():
                    os.replace(stage / "old" / name, folder / name)
                else:
                    (folder / name).unlink()
        raise


def write(folder: Path, files: Mapping[str, bytes], inputs: Collection[Path] = ()) -> None:
    """Write `files`, by relative name, and remove what is left over from the last report."""
    check(folder, files, inputs)
    old = _ours(folder)
    kept = {name: old.pop(name) for name in list(old) if is_input(folder / name, inputs)}
    absent = {p for name in files for p in (folder / name).absolute().parents if not p.exists()}
    stage = None
    try:
        folder.mkdir(parents=True, exist_ok=True)
        stage = Path(tempfile.mkdtemp(prefix=".survsel-", dir=folder))
        _swap(folder, stage, files, old, kept)
    except OSError as error:
        raise InputError(
            f"Cannot write the report to '{folder}': {error.strerror or error}. Earlier files are "
            "unchanged. Close any that are open, free some space, or choose another --out."
        ) from error
    finally:
        if stage:
            shutil.rmtree(stage, ignore_errors=True)
        for made in sorted(absent, reverse=True):
            with suppress(OSError):  # it is empty only after a failure
                made.rmdir()
