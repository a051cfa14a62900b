"""What only an experiment turns on: traces, transcripts, snapshots and simulated links."""
