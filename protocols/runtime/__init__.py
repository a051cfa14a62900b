"""What every process runs on: TLS links, the store and the real Party."""
