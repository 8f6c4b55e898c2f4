"""What a run leaves on disk: records, tables and pictures."""
