"""PIR's JSON files. Programs hold operations in their legacy spelling, and `operations.txt` translates."""
