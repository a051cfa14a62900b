"""The method as published: the collector holds every embedding, and uploads are in clear."""
