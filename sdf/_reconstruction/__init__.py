"""A painted shape from posed photographs: masks, then their visual hull, then a fit."""
