"""The one Django app: models, migrations, the ledger and the indexes."""
