"""What protocols are built from: cryptography, privacy mechanisms, secure aggregation, learning."""
