"""A run whose calls are made on the workers of a Dask cluster."""
