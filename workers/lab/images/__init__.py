"""The image library: the standard image, users' own images, and how a layer is unpacked."""
