"""The rest of the ELM family. The main road of training does not know it, and meets a variant only as a `Method`."""
