"""Counts what XLA's CPU runtime dispatches. A loop in one kernel counts once, however long."""

import tempfile
import warnings
from pathlib import Path

import jax


def dispatched(function, *arguments):
    """The name of each operation that is run by a second call of `function`."""
    jax.block_until_ready(function(*arguments))
    options = jax.profiler.ProfileOptions()
    options.python_tracer_level = 0
    with tempfile.TemporaryDirectory() as folder:
        with jax.profiler.trace(folder, profiler_options=options):
            jax.block_until_ready(function(*arguments))
        (file,) = Path(folder).rglob("*.xplane.pb")
        profile = jax.profiler.ProfileData.from_file(str(file))
    events = (event for plane in profile.planes for line in plane.lines for event in line.events)
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # jaxlib's own
        return [event.name for event in events if "hlo_op" in dict(event.stats)]
