"""Compiled loops: arrays in, arrays out. Callers check the input and allocate all memory."""
