"""Tasks, notes and the records of files: saving, linking and describing them."""
