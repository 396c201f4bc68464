"""What can be seen from outside a mesh: its outward normals, and its visible surface.

The mesh is looked at along a series of directions, or *views*. In each, a line of sight runs both
ways from a point, and the point is *open* on a side where that line crosses no triangle. Nothing is
assumed of topology or winding.

scene       what callers ask: which points are visible, and which way is outward
own_frame   the mesh centred, scaled and turned to its own axes
islands     parts of a mesh that are too far apart to hide each other
views       the directions, and where things fall in a view
occluders   the triangles, arranged for testing 16 at a time
votes       which side of a point lies open
screening   which points lie open at all
sightlines  one look at some points in one view, which `votes` and `screening` repeat
grid        those points, sorted by where they fall in the view
sweep       the tests of triangles against the points in the grid
"""

from modelnet_tool.geometry.visibility.scene import Scene

__all__ = ["Scene"]
