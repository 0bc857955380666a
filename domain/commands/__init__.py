"""Commands that edit a suite or a case, and the validation that decides which events they produce."""
