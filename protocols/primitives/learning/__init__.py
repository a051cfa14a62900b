"""Models, optimisers and rounds of training that protocols and their baselines share."""
