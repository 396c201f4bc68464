"""Record what a mesh loses by being written, since our mesh files hold only geometry."""

from dataclasses import dataclass

from modelnet_tool.errors import DataError, UsageError
from modelnet_tool.messages import Flag
from modelnet_tool.model.details import Details
from modelnet_tool.model.mesh import Mesh
from modelnet_tool.model.notes import Note
from modelnet_tool.recipe.label import distinct_labels
from modelnet_tool.recipe.painting import has_color
from modelnet_tool.recipe.step import Item, Step
from modelnet_tool.recipe.transparency import without_clear_faces


@dataclass(frozen=True)
class StripMesh(Step):
    """Drop a mesh's transparent faces, colours and parts. Its history records the last two.

    A later command that asks for its colours or parts is then refused. A cloud passes unchanged.
    refuses_meshes: whether --format was given, which applies only to clouds.
    """

    refuses_meshes: bool = False

    def __call__(self, item: Item) -> Item:
        mesh = item.shape
        if not isinstance(mesh, Mesh):
            return item
        if self.refuses_meshes:
            reason = " can't apply to meshes, which keep their own; leave it out"
            raise UsageError(Flag("format") + reason)
        lost = set(mesh.history.stripped)
        if has_color(mesh):
            lost.add("colours")
        if _has_several_parts(mesh):
            lost.add("parts")
        mesh, opaque = without_clear_faces(mesh)
        if opaque:
            raise DataError(
                "transparency cuts out some of its faces, which a written mesh would fill in; "
                "sample or pack it as it is"
            )
        if lost:
            stripped = tuple(sorted(lost))
            mesh = mesh.updated(history=mesh.history._replace(stripped=stripped))
            mesh = mesh.noting({Note.STRIPPED: stripped})
        return item.with_shape(mesh.updated(details=Details()))


def _has_several_parts(mesh: Mesh) -> bool:
    for kind in ("label", "group", "material"):
        parts = mesh.details.parts(kind)
        if parts and len(distinct_labels(parts.labels)) > 1:
            return True
    return False
