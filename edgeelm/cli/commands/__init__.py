"""The commands, by topic. Each parses its options, calls the library and prints.

So that `--help` is quick, no heavy library is imported until a command runs. The package `edgeelm` loads its public
names on first use, and any other name is imported inside the command.
"""
