"""Operating points, and the rules, hulls and sweeps that are made of them."""
