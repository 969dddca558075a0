"""The states that valleys in the density set apart: cells, the test, their hierarchy, and boundaries."""
