"""The JSON API: `POST /api/OPERATION` for each operation in the catalog."""
