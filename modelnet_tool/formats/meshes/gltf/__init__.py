"""glTF 2 and GLB: the document and its numbers, the scene, and its colours."""
