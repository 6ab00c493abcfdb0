"""The inputs and outputs of a compile: options, the graph, errors and selectors."""
