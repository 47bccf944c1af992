"""`Scorer`: reads any input as its card describes, runs the graph, and writes the results."""
