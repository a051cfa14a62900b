"""The protocols that come with veilmesh, one folder each. None imports another."""
