"""Other tools' files, read into the one shape that `import_batch` takes. `recognition` is the way in."""
