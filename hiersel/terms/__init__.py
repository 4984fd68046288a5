"""Terms, their parents, and the graph of those that a formula offers."""
