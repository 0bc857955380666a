"""`evaltrail rag`: a table of questions, documents and answers made into an ordinary suite, run and report."""
