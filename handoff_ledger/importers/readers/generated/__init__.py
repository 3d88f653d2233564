"""Reading the documents that another ledger generated, as a clone has them."""
