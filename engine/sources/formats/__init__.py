"""The file formats that hold rows. Each is one `Format`, listed in `registry`."""
