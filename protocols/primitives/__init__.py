"""What protocols are built from: cryptography, noise, secure aggregation and learning."""
