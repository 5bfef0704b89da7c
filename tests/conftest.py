import os

from hypothesis import HealthCheck, settings

os.environ["MPLBACKEND"] = "agg"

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
