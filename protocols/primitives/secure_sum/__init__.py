"""A one-round sum of vectors that survives any dropout, with or without Gaussian noise."""
