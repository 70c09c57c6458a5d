"""Search by meaning: embedding models, local or behind an endpoint, and their vectors."""
