"""What the protocols that train a network by cohorts share."""
