"""A request from Nova's conductor, and the runs of Nova's scheduler that serve it."""
