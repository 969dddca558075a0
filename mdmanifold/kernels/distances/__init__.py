"""The kernels behind `distances/`, which hold a target or a frame in each lane of a vector."""
