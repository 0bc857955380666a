"""The Cases tab, with its forms for editing and importing cases."""
