"""What differs between Linux, macOS and Windows. The rest of the source, but for the runner, asks here."""
