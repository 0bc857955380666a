"""Turns a table of questions, documents and answers into an ordinary suite, for `evaltrail rag`."""
