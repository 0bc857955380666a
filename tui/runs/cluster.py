"""The field that sends a run's calls to a cluster."""

from evaltrail.tui.widgets.fields import TextField


def cluster_field() -> TextField:
    return TextField("cluster", "Cluster", hint="A Dask scheduler, as tcp://HOST:8786.", placeholder="this machine")
