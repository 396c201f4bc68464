"""What a shape is: meshes, clouds, their colours and parts, and their history."""
