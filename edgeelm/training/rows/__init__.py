"""Going over the rows in bounded memory: measuring, scaling, sampling and splitting them, and the passes that fit."""
