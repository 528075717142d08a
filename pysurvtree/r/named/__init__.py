"""Functions with the names, arguments and results of MST, randomForestSRC and cmprsk."""
