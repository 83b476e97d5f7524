"""The study of width and C that `edgeelm tune` makes."""
