"""Textures: functions from points to colours, which paint both paths and solids."""
