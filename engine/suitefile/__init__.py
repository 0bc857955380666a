"""Suite files: reading one, merging it into its suite, and writing one."""
