"""What the store knows of a harness run, which is all in the ledger."""
