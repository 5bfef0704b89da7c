import os

import pytest
from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, on the other workers' cores.
os.environ["MLFLOW_DISABLE_TELEMETRY"] = "true"
# Kernels trust their indices, so every test runs with them checked. Set it to 0 to test without.
os.environ.setdefault("NUMBA_BOUNDSCHECK", "1")

# Seeded, and without deadlines: a first example may wait for the compiler.
settings.register_profile(
    "fastroc",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FASTROC_EXAMPLES", "100")),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("fastroc")


@pytest.fixture(scope="session", autouse=True)
def _no_downloads():
    from fastroc.readers import sql

    sql._SETTINGS["autoinstall_known_extensions"] = False


@pytest.fixture(scope="session")
def compiled_kernels():
    """For tests that measure a process's memory, which the compiler would add to."""
    from fastroc.jit.build import warm_up

    warm_up()


@pytest.fixture(scope="session")
def _store():
    from tests.store import Store

    store = Store()
    yield store
    store.server.shutdown()


@pytest.fixture
def store(_store):
    """A store that behaves well, with an empty `bucket`."""
    _store.fault, _store.bucket = lambda request: None, f"b{os.urandom(4).hex()}"
    _store.fs.create_dir(_store.bucket)
    _store.requests.clear()
    return _store
