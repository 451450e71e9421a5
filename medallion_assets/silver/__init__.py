"""Types, checks and deduplicates what bronze holds."""
