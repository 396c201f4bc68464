"""What can be seen from outside a mesh: its outward normals, and its visible surface.

The mesh is looked at along a series of directions, each of which shows for a point whether it lies
open at either end. Nothing is assumed of topology or winding.

scene       the two questions that callers ask
islands     parts of a mesh that are too far apart to hide each other
views       the directions, and where things fall in a view
occluders   the triangles, arranged for testing 16 at a time
votes       which side of a point lies open
screening   which points lie open at all
sightlines  one look at some points, which both of those take many times
grid        those points, sorted by where they fall in the view
sweep       the tests of triangles against the points in the grid
"""

from modelnet_tool.geometry.visibility.scene import Scene

__all__ = ["Scene"]
