"""Makes a run's calls on the workers of a Dask cluster. The log and the commits stay in the starting process."""
