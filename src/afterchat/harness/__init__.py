"""Plan, build and review, by the user's own agent programs. What is done stands in the ledger, and not here."""
