"""What every operation stands on: rights, finding records, reading events, and explaining failures."""
