"""PIR's JSON files. Programs hold operations in their legacy spelling, and each op's `pir` translates."""
