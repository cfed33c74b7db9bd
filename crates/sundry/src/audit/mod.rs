//! Proof that the ids in CSV files are unique.
