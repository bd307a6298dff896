"""Weight tables, and the computation of a lattice's scores from them."""
