"""The pytest plug-in, which records marked tests as the trials of a run."""
