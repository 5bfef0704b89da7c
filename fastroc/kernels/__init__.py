"""Numba loops: arrays in, arrays out. They trust their input, and allocate nothing."""
