"""The collectors of two earlier methods, rebuilt from descriptions. They share the terminal."""
