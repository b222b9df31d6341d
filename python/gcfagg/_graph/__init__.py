"""From an embedding to clusters: a neighbour graph, prototypes, and levels of clusters over them."""
