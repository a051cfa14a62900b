"""What the experimenter needs of this machine: cores, worker processes and progress."""
