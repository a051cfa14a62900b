"""What the experimenter knows about single protocols. `veilmesh.sim.hooks` finds it."""
