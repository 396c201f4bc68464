"""Scan a mesh as a depth camera would.

camera       where the camera stands, and the point that a pixel's depth stands for
rasterizer   the depth image of a mesh
thinning     one hit for each cube of a grid
scanner      those steps together, for one mesh
"""
