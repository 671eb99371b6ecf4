"""Numba's disk cache, changed where users would otherwise wait or be misled.

Each piece says what is lost without it. They lean on Numba's internals, so its version is capped.
"""

from contextlib import suppress
from functools import cache
from hashlib import sha256
from pathlib import Path
from typing import Any
from zlib import crc32

from numba.core import caching


@cache
def _sources(folder: Path) -> str:
    """Numba checks only a kernel's own file, so an upgrade would run the old callees."""
    files = {*Path(__file__).parents[1].rglob("*.py"), *folder.glob("*.py")}
    sources = map(Path.read_bytes, sorted(files))
    shared = (s for s in sources if b"from numba" in s or b"@routine" in s or b"@formula" in s)
    return sha256(b"".join(shared)).hexdigest()


class _InPackage(caching.InTreeCacheLocator):
    def ensure_cache_path(self) -> None:
        """Numba's own locator passes over a folder that it cannot write to."""


class _Files(caching.IndexDataCacheFile):
    def save(self, key: Any, data: Any) -> None:
        """Numba's own writes the index first, and numbers the files as they come.

        A process that is killed in between, or two that save at once, then leave an index that
        names another kernel's code.
        """
        name = self._data_name(crc32(repr(key).encode()))
        self._save_data(name, data)
        self._save_index(self._load_index() | {key: name})


class _Installed(caching.FunctionCache):
    """Kernels compiled inside a package that is now read-only: 1 s to load, 20 s to compile."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [_InPackage]  # noqa: RUF012

    def __init__(self, function: Any) -> None:
        super().__init__(function)
        self._cache_file.__class__ = _Files
        # Compared before the index is unpickled: an old one may name a class that is gone.
        self._cache_file._version += _sources(Path(function.__code__.co_filename).parent)

    def load_overload(self, *key: Any) -> Any:
        """Numba's own first imports all that it needs to compile, which takes half a second."""
        with self._guard_against_spurious_io_errors():
            return self._load_overload(*key)


class KernelCache(_Installed):
    """Saves to the package, else the user's cache folder, else nowhere: there Numba's raises."""

    class _impl_class(caching.CompileResultCacheImpl):
        _locator_classes = [  # noqa: RUF012
            *caching.CompileResultCacheImpl._locator_classes,
            _InPackage,
        ]

    def load_overload(self, *key: Any) -> Any:
        return super().load_overload(*key) or _Installed(self._py_func).load_overload(*key)

    def save_overload(self, *entry: Any) -> None:
        with suppress(OSError):
            super().save_overload(*entry)
