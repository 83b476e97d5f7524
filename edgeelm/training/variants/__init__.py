"""The rest of the ELM family. Each trains on a `Stand` and lowers to the usual Model."""
