"""Object files on disk: those that came with the package, and the user's cache."""

import contextlib
import functools
import hashlib
import os
import sysconfig
from pathlib import Path

from fastroc.jit import cpus
from fastroc.jit.signature import KERNELS, Signature

PACKAGED = KERNELS / "objects"

_DIGEST_BYTES = 32


class Folder:
    """The objects for one processor. Each file starts with a digest, and is used only if it fits.

    The digest covers the code and all that shaped it, so a stale or damaged file counts as missing.
    """

    def __init__(self, root: Path, cpu: cpus.Cpu) -> None:
        # Numba's version is left out: an object needs nothing of the Numba that made it.
        facts = _sources(), cpu, sysconfig.get_platform(), object.__basicsize__, checks_bounds()
        self._key = hashlib.sha256(repr(facts).encode()).hexdigest()
        self.path, self.cpu = root / self._key[:12], cpu

    def file(self, signature: Signature) -> Path:
        """Return where an object belongs."""
        variant = hashlib.sha256(str(signature).encode()).hexdigest()[:8]
        return self.path / f"{signature.name}-{variant}.o"

    def read(self, signature: Signature) -> bytes | None:
        """Return an object, if it is here and sound."""
        try:
            stored = self.file(signature).read_bytes()
        except OSError:
            return None
        digest, code = stored[:_DIGEST_BYTES], stored[_DIGEST_BYTES:]
        return code if digest == self._digest(signature, code) else None

    def write(self, signature: Signature, code: bytes) -> None:
        """Store an object. Another process sees all of the file or none of it."""
        self.path.mkdir(parents=True, exist_ok=True)
        draft = self.path / f"{os.urandom(6).hex()}.tmp"
        try:
            draft.write_bytes(self._digest(signature, code) + code)
            draft.replace(self.file(signature))
        finally:
            draft.unlink(missing_ok=True)

    def _digest(self, signature: Signature, code: bytes) -> bytes:
        return hashlib.sha256(f"{self._key} {signature}".encode() + code).digest()


def find(signature: Signature) -> tuple[Folder, bytes] | None:
    """Return an object that this machine can run, and where it is."""
    for locate in (packaged, cache):
        if (folder := locate()) and (code := folder.read(signature)):
            return folder, code
    return None


def find_or_compile(signature: Signature) -> bytes:
    """Return an object. If it cannot be cached, the next process compiles it again."""
    if found := find(signature):
        return found[1]
    from fastroc.jit.compiler import compile_object

    code = compile_object(signature, cpus.local(), checks_bounds())
    if folder := cache():
        with contextlib.suppress(OSError):
            folder.write(signature, code)
    return code


@functools.cache
def packaged() -> Folder | None:
    """Return the package's objects, unless this machine cannot run them."""
    return Folder(PACKAGED, cpus.shipped_level()) if cpus.reaches_shipped_level() else None


def cache() -> Folder | None:
    """Return the user's cache, unless the user has no home."""
    if chosen := os.environ.get("NUMBA_CACHE_DIR"):
        return Folder(Path(chosen, "fastroc").absolute(), cpus.local())
    home = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    return Folder(home / "fastroc", cpus.local()) if home.is_absolute() else None


def checks_bounds() -> bool:
    """Say whether kernels check their indices, as they do in the tests."""
    return os.environ.get("NUMBA_BOUNDSCHECK", "0") != "0"


@functools.cache
def _sources() -> str:
    """Return a hash of the kernels and of the code that compiles them."""
    digest = hashlib.sha256()
    for folder in (KERNELS, Path(__file__).parent):
        for source in sorted(folder.glob("*.py*")):
            digest.update(source.read_bytes())
    return digest.hexdigest()
