"""The state in plain facts and words, for documents and reports to share."""
