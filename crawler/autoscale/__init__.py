"""Resizes the workers: `policy` decides, `load` measures the machine, and `autoscaler` carries the decisions out."""
