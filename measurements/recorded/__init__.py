"""What a run or a check records beside its samples."""
