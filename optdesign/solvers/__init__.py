"""The solvers. They propose weights and witnesses; ``optdesign.bound`` decides what those prove."""
