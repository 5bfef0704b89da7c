import os

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"
os.environ["OPENBLAS_NUM_THREADS"] = "1"  # Its idle threads spin, on the other workers' cores.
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
